package service

import (
	"context"
	"encoding/json"

	"github.com/readback/readback/internal/record"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/parallel"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage"
	"github.com/readback/readback/lineage/openlineage"
	"github.com/readback/readback/lineage/prov"
)

// exportPageBytes of records end a page early.
const exportPageBytes = 8 << 20

// An exporter gives the lines of a page of runs, and names the runs of which they hold only a part.
type exporter func(ctx context.Context, by readback.Token, records []*record.Record) (lines []json.RawMessage, cut []readback.RunID, _ error)

// ExportInput picks the runs, and the form of their lines.
type ExportInput struct {
	rpc.RunFilter
	Format rpc.ExportFormat `query:"format" default:"openlineage" doc:"openlineage, prov or runs"`
}

// Export gives a page of the runs that the token may read. No grant puts a sensitive run's content in it.
var Export = declare(operation[ExportInput, rpc.ExportPage]{
	name: "export", summary: "Export a page of runs, newest first",
	who:   anyToken,
	route: "GET /v1/export",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in ExportInput) (page rpc.ExportPage, err error) {
		lines, known := map[rpc.ExportFormat]exporter{
			rpc.ExportOpenLineage: s.exportEvents, rpc.ExportPROV: s.exportPROV, rpc.ExportRuns: exportRuns,
		}[in.Format]
		if !known {
			return page, readback.Invalidf("format must be openlineage, prov or runs, not %.100q", in.Format)
		}
		if err := s.Ledger.Sync(ctx); err != nil {
			return page, err
		}
		records, next, err := s.search(ctx, by, in.RunFilter, exportPageBytes)
		if err != nil {
			return page, err
		}
		if len(records) == 0 {
			return page, s.checkNames(ctx, by, in.RunFilter)
		}
		if page.Lines, page.Cut, err = lines(ctx, by, records); err != nil {
			return page, err
		}
		page.Runs, page.Next = len(records), next
		return page, nil
	},
})

func exportRuns(_ context.Context, by readback.Token, records []*record.Record) (lines []json.RawMessage, _ []readback.RunID, err error) {
	lines, err = parallel.Map(records, func(r *record.Record) (json.RawMessage, error) {
		return wire.Marshal(authority.View(by, views.Shareable(&r.Run)))
	})
	return lines, nil, err
}

func (s *Service) exportPROV(ctx context.Context, by readback.Token, records []*record.Record) (lines []json.RawMessage, cut []readback.RunID, _ error) {
	graphs, err := s.runGraphs(ctx, by, records)
	if err != nil {
		return nil, nil, err
	}
	for i, g := range graphs {
		if !g.Complete {
			cut = append(cut, records[i].ID)
		}
	}
	lines, err = parallel.Map(graphs, func(g prov.Graph) (json.RawMessage, error) { return lineage.PROV(g), nil })
	return lines, cut, err
}

func (s *Service) exportEvents(ctx context.Context, by readback.Token, records []*record.Record) (lines []json.RawMessage, cut []readback.RunID, _ error) {
	var handles []record.Handle
	for _, r := range records {
		if r.Parent != "" {
			handles = append(handles, record.HandleOf(r.Parent))
		}
	}
	parents, err := s.Store.Find(ctx, handles)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range records {
		h, err := s.eventHistory(ctx, by, r, parents...)
		if err != nil {
			return nil, nil, err
		}
		for _, event := range openlineage.Events(h) {
			line, err := wire.Marshal(event)
			if err != nil {
				return nil, nil, err
			}
			lines = append(lines, line)
		}
	}
	return lines, cut, nil
}
