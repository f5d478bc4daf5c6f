package ingest

import (
	"cmp"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
)

// The bounds of a walk through the lineage graph.
const (
	defaultWalkDepth, maxWalkDepth = 50, 200
	defaultWalkRuns, maxWalkRuns   = 100, 1000
)

// Impact checks a request for what rests on something, and fills in its default.
func Impact(r rpc.ImpactRequest) (rpc.ImpactRequest, error) {
	walk, err := Walk(rpc.LineageRequest{ID: r.ID, Limit: r.Limit})
	r.ID, r.Limit = walk.ID, walk.Limit
	return r, err
}

// Reread checks a request to read runs again, and gives it in canonical form.
func Reread(r rpc.RereadRequest) (_ rpc.RereadRequest, err error) {
	walk, err := Walk(rpc.LineageRequest{ID: r.ID})
	if err != nil {
		return r, err
	}
	review, err := Review(rpc.ReviewRequest{Action: readback.ReviewReread, Receipt: strings.Repeat("0", 12), Note: r.Note})
	r.ID, r.Note = walk.ID, review.Note
	return r, err
}

// Walk checks a request for lineage, and fills in its defaults.
func Walk(r rpc.LineageRequest) (rpc.LineageRequest, error) {
	r.ID, r.Direction = strings.TrimSpace(r.ID), cmp.Or(r.Direction, prov.Up)
	r.Depth, r.Limit = cmp.Or(r.Depth, defaultWalkDepth), cmp.Or(r.Limit, defaultWalkRuns)
	switch {
	case r.ID == "":
		return r, invalid("id is missing: give a run's id, CONTRACT/KEY, a source's URL, NAME=VERSION or a dataset")
	case len(r.ID) > prov.MaxNodeID:
		return r, invalid("id is over %d bytes", prov.MaxNodeID)
	case r.Direction != prov.Up && r.Direction != prov.Down:
		return r, invalid("direction is %.40q, and must be up or down", r.Direction)
	case r.Depth < 1 || r.Depth > maxWalkDepth:
		return r, invalid("depth must be from 1 to %d", maxWalkDepth)
	case r.Limit < 1 || r.Limit > maxWalkRuns:
		return r, invalid("limit must be from 1 to %d", maxWalkRuns)
	}
	return r, nil
}
