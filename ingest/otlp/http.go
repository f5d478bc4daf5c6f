package otlp

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/activity"
)

// Serve answers an OTLP/HTTP trace export from a sender who is already authenticated.
func (s *Receiver) Serve(w http.ResponseWriter, r *http.Request, sender readback.Token) {
	encoding, known := encodingOf(r)
	var body []byte
	err := maySendSpans(sender)
	if !known {
		err = readback.Problemf(http.StatusUnsupportedMediaType,
			"Content-Type is %q; OTLP takes %s or %s", r.Header.Get("Content-Type"), Protobuf.mediaType(), JSON.mediaType())
	}
	if err == nil {
		body, err = ingest.ReadBatch(w, r)
	}
	if err != nil {
		WriteError(w, r, s.refuse(r.Context(), sender, err))
		return
	}
	reply, err := s.Accept(r.Context(), sender, body, encoding)
	if err != nil {
		WriteError(w, r, err)
		return
	}
	writeOTLP(w, encoding, http.StatusOK, reply)
}

var rpcCodes = map[int]code.Code{
	http.StatusUnauthorized:          code.Code_UNAUTHENTICATED,
	http.StatusForbidden:             code.Code_PERMISSION_DENIED,
	http.StatusRequestEntityTooLarge: code.Code_RESOURCE_EXHAUSTED,
	http.StatusTooManyRequests:       code.Code_RESOURCE_EXHAUSTED, // retried, as it comes with a delay
	http.StatusServiceUnavailable:    code.Code_UNAVAILABLE,
}

// WriteError refuses a request as OTLP prescribes: with a google.rpc.Status in the
// request's encoding. Whatever is not the sender's fault becomes 503, since a client drops its spans on 500.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	problem, refusal := otlpStatus(r.Context(), err)
	switch {
	case problem.Temporary():
		w.Header().Set("Retry-After", "1")
	case problem.Status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	encoding, _ := encodingOf(r)
	marshal := proto.Marshal
	if encoding == JSON {
		marshal = protojson.Marshal
	}
	// Only invalid UTF-8 could make it fail.
	body, _ := marshal(refusal)
	writeOTLP(w, encoding, problem.Status, body)
}

func otlpStatus(ctx context.Context, err error) (*readback.Problem, *status.Status) {
	problem, ok := errors.AsType[*readback.Problem](err)
	if !ok || problem.Status >= http.StatusInternalServerError && !problem.Temporary() {
		problem = spansNotKept(ctx, "take the spans", err)
	}
	activity.CallOf(ctx).Refuse(problem)
	rpcCode, ok := rpcCodes[problem.Status]
	if !ok {
		rpcCode = code.Code_INVALID_ARGUMENT
	}
	return problem, &status.Status{Code: int32(rpcCode), Message: strings.ToValidUTF8(problem.Detail, "\ufffd")}
}

func writeOTLP(w http.ResponseWriter, encoding Encoding, httpStatus int, body []byte) {
	w.Header().Set("Content-Type", encoding.mediaType())
	w.WriteHeader(httpStatus)
	_, _ = w.Write(body) // a sender who is gone will send again
}

// encodingOf falls back on JSON, so that a person can read the refusal.
func encodingOf(r *http.Request) (encoding Encoding, known bool) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType == Protobuf.mediaType() {
		return Protobuf, true
	}
	return JSON, mediaType == JSON.mediaType()
}
