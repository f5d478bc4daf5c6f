package ingest

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/admission"
)

// MaxBatch is the most bytes that a batch of spans or of OpenLineage events may have, unpacked.
const MaxBatch = 64 << 20

// ErrBatchTooLarge refuses a batch of more than MaxBatch bytes.
var ErrBatchTooLarge = readback.Problemf(http.StatusRequestEntityTooLarge, "the batch is over %d MiB unpacked; send smaller batches", readback.Ours(MaxBatch>>20))

// ReadBatch reads the batch that is a request's body.
func ReadBatch(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	return UnpackBatch(w, r, r.Body, r.ContentLength, r.Header.Get("Content-Encoding"))
}

// UnpackBatch unpacks a batch, within its own limit and the memory that all batches share. A size of -1 is not known.
func UnpackBatch(w http.ResponseWriter, r *http.Request, body io.ReadCloser, size int64, packing string) ([]byte, error) {
	if size > MaxBatch {
		return nil, ErrBatchTooLarge
	}
	body = http.MaxBytesReader(w, body, MaxBatch)
	switch strings.ToLower(packing) {
	case "", "identity":
	case "gzip":
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return nil, readback.Problemf(http.StatusBadRequest, "Content-Encoding is gzip, but the body is not: %v", err)
		}
		body = http.MaxBytesReader(w, unpacked, MaxBatch)
	default:
		return nil, readback.Problemf(http.StatusUnsupportedMediaType, "Content-Encoding is %q; use gzip or none", packing)
	}
	batch, err := admission.ReadAll(admission.Hold(r.Context(), admission.Batches, body, size))
	if err != nil {
		return nil, Unreadable(err)
	}
	return batch, nil
}

// Unreadable gives the refusal for a body that could not be read to its end.
func Unreadable(err error) error {
	switch noRoom, refused := errors.AsType[*readback.Problem](err); {
	case errors.As(err, new(*http.MaxBytesError)):
		return ErrBatchTooLarge
	case refused:
		return noRoom
	case errors.Is(err, os.ErrDeadlineExceeded):
		return readback.Problemf(http.StatusServiceUnavailable, "the body took too long to arrive; send the batch again")
	}
	return readback.Problemf(http.StatusBadRequest, "could not read the body: %v", err)
}
