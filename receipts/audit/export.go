package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

// Format marks an exported log.
const Format = "urn:readback:log:v1"

// Header is the first line of an exported log. Each later line is a leaf.
type Header struct {
	Format     string `json:"format"`
	Checkpoint string `json:"checkpoint"`
	receipts.Rotations
}

// Progress is told how many of the log's leaves are done.
type Progress func(done, size uint64)

// Head gives a server's checkpoint, with just the rotations that are in its log. It checks nothing.
func Head(ctx context.Context, server client.API) (Header, error) {
	signed, err := server.Bytes(ctx, http.MethodGet, "/v1/log/checkpoint", nil)
	if err != nil {
		return Header{}, err
	}
	head, err := receipts.ParseCheckpointUnsafe(signed)
	if err != nil {
		return Header{}, err
	}
	rotations, err := client.Get[receipts.Rotations](ctx, server, "/v1/log/rotations")
	if err != nil {
		return Header{}, err
	}
	// The key may have changed since the checkpoint was read.
	rotations, err = rotations.Within(head.Size)
	return Header{Format, string(signed), rotations}, err
}

// Export writes a server's log as it is now. It checks nothing.
func Export(ctx context.Context, server client.API, w io.Writer, progress Progress) error {
	h, err := Head(ctx, server)
	if err != nil {
		return err
	}
	head, err := receipts.ParseCheckpointUnsafe([]byte(h.Checkpoint))
	if err != nil {
		return err
	}
	header, err := wire.Marshal(h)
	if err != nil {
		return err
	}
	if err := writeLines(w, header); err != nil {
		return err
	}
	for from := uint64(0); from < head.Size; {
		page, err := client.Get[receipts.Page](ctx, server, fmt.Sprintf("/v1/log/leaves?from=%d&to=%d", from, head.Size))
		if err != nil {
			return err
		}
		if page.Next <= from {
			return fmt.Errorf("the server gives no leaves from %d on", from)
		}
		if err := writeLines(w, page.Leaves...); err != nil {
			return err
		}
		from = page.Next
		progress(from, head.Size)
	}
	return nil
}

func writeLines(w io.Writer, lines ...json.RawMessage) error {
	var text bytes.Buffer
	for _, line := range lines {
		text.Write(line)
		text.WriteByte('\n')
	}
	_, err := text.WriteTo(w)
	return err
}
