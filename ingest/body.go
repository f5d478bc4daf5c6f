package ingest

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/admission"
)

// readExport reads the batch that is a request's body.
func readExport(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	return readBatch(w, r, r.Body, r.ContentLength, r.Header.Get("Content-Encoding"))
}

// readGRPCExport reads the one message of a gRPC call. The library would buffer and unpack it with no regard for other calls.
func readGRPCExport(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	var prefix [5]byte // whether the message is packed, and its size
	if _, err := io.ReadFull(r.Body, prefix[:]); err != nil {
		return nil, errUnread(err)
	}
	size, packing := int64(binary.BigEndian.Uint32(prefix[1:])), ""
	if prefix[0] != 0 {
		packing = r.Header.Get("Grpc-Encoding")
	}
	message := &io.LimitedReader{R: r.Body, N: size}
	batch, err := readBatch(w, r, io.NopCloser(message), size, packing)
	if err == nil && message.N > 0 {
		return nil, errUnread(io.ErrUnexpectedEOF)
	}
	return batch, err
}

// readBatch unpacks a batch, within its own limit and the memory that all batches share. A size of -1 is not known.
func readBatch(w http.ResponseWriter, r *http.Request, body io.ReadCloser, size int64, packing string) ([]byte, error) {
	if size > MaxSpansBody {
		return nil, errSpansTooLarge()
	}
	body = http.MaxBytesReader(w, body, MaxSpansBody)
	switch strings.ToLower(packing) {
	case "", "identity":
	case "gzip":
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return nil, readback.Problemf(http.StatusBadRequest, "Content-Encoding is gzip, but the body is not: %v", err)
		}
		body = http.MaxBytesReader(w, unpacked, MaxSpansBody)
	default:
		return nil, readback.Problemf(http.StatusUnsupportedMediaType, "Content-Encoding is %q; use gzip or none", packing)
	}
	batch, err := admission.ReadAll(admission.Hold(r.Context(), admission.Batches, body, size))
	if err != nil {
		return nil, errUnread(err)
	}
	return batch, nil
}

func errUnread(err error) error {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return errSpansTooLarge()
	case errors.Is(err, admission.ErrBytes):
		return admission.ErrBytes
	case errors.Is(err, os.ErrDeadlineExceeded):
		return readback.Problemf(http.StatusServiceUnavailable, "the body took too long to arrive; send the batch again")
	}
	return readback.Problemf(http.StatusBadRequest, "could not read the body: %v", err)
}
