package otlp

import (
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/telemetry"
)

const (
	// maxDecoded bounds the weight of the batches that are held decoded at once.
	maxDecoded = 256 << 20
	// maxWeight lets the largest batch in beside ordinary ones, but never beside another like it.
	maxWeight = maxDecoded / 4 * 3
)

// weight guesses a batch's memory once decoded. A span may be 30 bytes on the wire, so bytes alone say little.
func (n *batchSize) weight(bytes int) int64 {
	const perByte, perMessage, perDetail = 4, 1024, 128
	return min(perByte*int64(bytes)+perMessage*int64(n[1]+n[2]+n[spanLevel])+perDetail*int64(n[spanLevel+1]), maxWeight)
}

var decodedRoom = admission.NewRoom(telemetry.SpanQueue, "the queue of spans is full", "the queue of spans")
