package blob

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/bus"
)

const (
	subjectPut = bus.SubjectEvidence + "put"
	subjectGet = bus.SubjectEvidence + "get"
	queue      = "readback"
)

// Serve lets verifiers, which have no connection to ClickHouse, use the parts.
func Serve(server *bus.Server, parts Parts) error {
	err := server.Serve(subjectPut, queue, bus.Handle(func(ctx context.Context, p Part) (struct{}, error) {
		return struct{}{}, parts.PutPart(ctx, p)
	}))
	if err != nil {
		return err
	}
	return server.Serve(subjectGet, queue, bus.Handle(func(ctx context.Context, p Part) ([]byte, error) {
		return parts.GetPart(ctx, p.Run, p.Digest, p.Index)
	}))
}

// Remote is the parts that some server serves.
type Remote struct{ NATS *nats.Conn }

// PutPart returns once the part is stored.
func (r Remote) PutPart(ctx context.Context, part Part) error {
	_, err := bus.Call[struct{}](ctx, r.NATS, subjectPut, part)
	return err
}

// GetPart gives nothing past the last part.
func (r Remote) GetPart(ctx context.Context, run readback.RunID, digest string, index uint16) ([]byte, error) {
	return bus.Call[[]byte](ctx, r.NATS, subjectGet, Part{Run: run, Digest: digest, Index: index})
}
