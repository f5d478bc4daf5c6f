package service

import (
	"context"
	"errors"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/service/authority"
)

// Reading picks one of a run's readings. The zero value is the one behind the newest receipt.
type Reading struct {
	Before  bool `query:"before" doc:"The read at opening, not the deciding one"`
	Receipt int  `query:"n" doc:"The read behind this receipt, from 1. The default is the newest"`
}

// EvidenceInput names one of a run's sources.
type EvidenceInput struct {
	ID     string `path:"id"`
	Source string `path:"source"`
	Reading
}

// GetEvidence gives all that was read from one of a run's sources, at the deciding read or at opening.
// A token that may not read evidence gets only what the contract reveals.
var GetEvidence = declare(operation[EvidenceInput, []byte]{
	name: "get-evidence", summary: "Read all that a source returned",
	who:   runReaders,
	route: "GET /v1/runs/{id}/evidence/{source}",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in EvidenceInput) ([]byte, error) {
		e, stored, err := s.source(ctx, by, in)
		switch {
		case err != nil || e.Value != nil:
			return e.Value, err
		case e.Digest == "":
			return nil, noEvidence(in.ID, in.Source)
		}
		return stored(e.Digest)
	},
})

// AttachmentInput names one of a source's attachments.
type AttachmentInput struct {
	ID     string `path:"id"`
	Source string `path:"source"`
	Name   string `path:"attachment"`
	Reading
}

// GetAttachment gives something that was kept beside a source's evidence, with its data.
var GetAttachment = declare(operation[AttachmentInput, readback.Attachment]{
	name: "get-attachment", summary: "Download a screenshot or snapshot of a source",
	who:       who{action: authority.ReadEvidence},
	route:     "GET /v1/runs/{id}/evidence/{source}/{attachment}",
	wide:      true,
	mediaType: "*/*",
	do: func(ctx context.Context, s *Service, by token, in AttachmentInput) (a readback.Attachment, err error) {
		e, stored, err := s.source(ctx, by, EvidenceInput{in.ID, in.Source, in.Reading})
		if err != nil {
			return a, err
		}
		i := slices.IndexFunc(e.Attachments, func(a readback.Attachment) bool { return a.Name == in.Name })
		if i < 0 {
			return a, readback.NotFoundf("the source %q has no attachment %.100q; the run lists those that it has", in.Source, in.Name)
		}
		a = e.Attachments[i]
		a.Data, err = stored(a.Digest)
		return a, err
	},
})

// source gives one source's evidence, and a way to get its run's stored bytes by digest.
func (s *Service) source(ctx context.Context, by readback.Token, in EvidenceInput) (e readback.Evidence, stored func(digest string) ([]byte, error), err error) {
	id, name, which := in.ID, in.Source, in.Reading
	r, err := s.record(ctx, by, id, 0)
	if err != nil {
		return e, nil, err
	}
	if err := authority.RequireContent(by, &r.Run); err != nil {
		return e, nil, err
	}
	read := r.Sources
	switch {
	case which.Receipt < 0 || which.Receipt > len(r.Receipts):
		return e, nil, readback.NotFoundf("run %s has no receipt %d", r.ID, which.Receipt)
	case which.Before:
		read = slices.Concat(r.Before, r.Start)
	case which.Receipt > 0:
		read = r.SourcesOf(which.Receipt)
	}
	i := slices.IndexFunc(read, func(e readback.Evidence) bool { return e.Name == name })
	if err := authority.Require(by, authority.ReadEvidence); err != nil && (i < 0 || !r.Reveals(read[i])) {
		return e, nil, err
	}
	if i < 0 {
		return e, nil, noEvidence(id, name)
	}
	return read[i], func(digest string) ([]byte, error) {
		data, err := blob.Get(ctx, s.Store, r.ID, r.Salt, digest)
		if errors.Is(err, blob.ErrDamaged) {
			err = readback.Gonef("the stored evidence of %q: %v", name, err)
		}
		return data, err
	}, nil
}

func noEvidence(id, source string) error {
	return readback.NotFoundf("run %s has no evidence from a source %.100q", id, source)
}
