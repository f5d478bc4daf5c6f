package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/service/authority"
)

// Reading picks one of a run's readings. The zero value is the one behind the newest receipt.
type Reading struct {
	Before  bool `query:"before" doc:"The read at opening, not the deciding one"`
	Receipt int  `query:"n" doc:"The read behind this receipt, from 1. The default is the newest"`
}

// Evidence gives all that was read from one of a run's sources, at the deciding read or at opening.
func (s *Service) Evidence(ctx context.Context, by readback.Token, id, source string, which Reading) (json.RawMessage, error) {
	e, stored, err := s.source(ctx, by, id, source, which)
	switch {
	case err != nil || e.Value != nil:
		return e.Value, err
	case e.Digest == "":
		return nil, noEvidence(id, source)
	}
	return stored(e.Digest)
}

// Attachment gives something that was kept beside a source's evidence, with its data.
func (s *Service) Attachment(ctx context.Context, by readback.Token, id, source, name string, which Reading) (a readback.Attachment, err error) {
	e, stored, err := s.source(ctx, by, id, source, which)
	if err != nil {
		return a, err
	}
	i := slices.IndexFunc(e.Attachments, func(a readback.Attachment) bool { return a.Name == name })
	if i < 0 {
		return a, readback.Problemf(http.StatusNotFound, "the source %q has no attachment %.100q; the run lists those that it has", source, name)
	}
	a = e.Attachments[i]
	a.Data, err = stored(a.Digest)
	return a, err
}

// source gives one source's evidence, and a way to get its run's stored bytes by digest.
func (s *Service) source(ctx context.Context, by readback.Token, id, name string, which Reading) (e readback.Evidence, stored func(digest string) ([]byte, error), err error) {
	if err := authority.Require(by, authority.ReadEvidence); err != nil {
		return e, nil, err
	}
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
		return e, nil, readback.Problemf(http.StatusNotFound, "run %s has no receipt %d", r.ID, which.Receipt)
	case which.Before:
		read = slices.Concat(r.Before, r.Start)
	case which.Receipt > 0:
		read = r.SourcesOf(which.Receipt)
	}
	i := slices.IndexFunc(read, func(e readback.Evidence) bool { return e.Name == name })
	if i < 0 {
		return e, nil, noEvidence(id, name)
	}
	return read[i], func(digest string) ([]byte, error) {
		data, err := blob.Get(ctx, s.Store, r.ID, r.Salt, digest)
		if errors.Is(err, blob.ErrDamaged) {
			err = readback.Problemf(http.StatusGone, "the stored evidence of %q: %v", name, err)
		}
		return data, err
	}, nil
}

func noEvidence(id, source string) error {
	return readback.Problemf(http.StatusNotFound, "run %s has no evidence from a source %.100q", id, source)
}

// inertType gives a content type under which no browser runs what a page put into an attachment.
func inertType(mediaType string) string {
	switch {
	case mediaType == "image/png", mediaType == "image/jpeg":
		return mediaType
	case strings.HasPrefix(mediaType, "text/"), strings.HasSuffix(mediaType, "yaml"), strings.HasSuffix(mediaType, "json"):
		return "text/plain; charset=utf-8"
	}
	return "application/octet-stream"
}
