package record

import (
	"time"

	"github.com/readback/readback/lineage/prov"
)

// A SpanGroup sums up the stored spans that show the same sighting. That of spans which show nothing has no effect and no gap.
type SpanGroup struct {
	prov.Sighting
	// IDs are those of the spans. RemoteParents has the parents that belong to other processes, and Parents the rest.
	IDs, Parents, RemoteParents []uint64
	LastReceived                time.Time
	// Names has the names of the spans, where they show no effect.
	Names []string
}
