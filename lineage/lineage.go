// Package lineage answers what a run rests on, and what rests on a source, a model or a dataset.
//
// Start at [Reader]. The graph has two sorts of edge: observed ones, which observed.go derives from a run's record,
// and asserted ones, which spans and pipelines declare. [PROV] and package openlineage are views of it.
// Package prov has the nodes and edges, and package store has the tables and all SQL.
package lineage

import (
	"context"
	"encoding/json"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/store"
)

// A Reader walks the graph.
type Reader struct {
	store   *store.Store
	catalog Catalog
}

// NewReader makes a reader. It holds no state, so one may be made for each call.
func NewReader(s *store.Store, catalog Catalog) Reader { return Reader{s, catalog} }

// A Catalog has what a walk needs of the writer's state. The ledger is one.
type Catalog interface {
	Contract(ctx context.Context, digest string) (json.RawMessage, error)
	ContractVersions(ctx context.Context, name string) (rpc.ContractVersions, error)
	Tokens(ctx context.Context) ([]readback.Token, error)
}
