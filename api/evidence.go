package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/authority"
	"github.com/readback/readback/internal/blob"
)

// Evidence gives all that was read from one of a run's sources, at the deciding read or at opening.
func (s *Service) Evidence(ctx context.Context, by readback.Token, id, source string, before bool) (json.RawMessage, error) {
	e, stored, err := s.source(ctx, by, id, source, before)
	switch {
	case err != nil || e.Value != nil:
		return e.Value, err
	case e.Digest == "":
		return nil, noEvidence(id, source)
	}
	return stored(e.Digest)
}

// Attachment gives something that was kept beside a source's evidence, with its data.
func (s *Service) Attachment(ctx context.Context, by readback.Token, id, source, name string, before bool) (a readback.Attachment, err error) {
	e, stored, err := s.source(ctx, by, id, source, before)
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
func (s *Service) source(ctx context.Context, by readback.Token, id, name string, before bool) (e readback.Evidence, stored func(digest string) ([]byte, error), err error) {
	if err := authority.Require(by, authority.ReadEvidence); err != nil {
		return e, nil, err
	}
	r, err := s.record(ctx, by, id, 0)
	if err != nil {
		return e, nil, err
	}
	read := r.Sources
	if before {
		read = r.Before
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
