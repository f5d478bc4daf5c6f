package service

import (
	"context"
	"encoding/json"

	"github.com/readback/readback/internal/record"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/openlineage"
)

// An exporter gives the lines of a page of runs, and names the runs of which they hold only a part.
type exporter func(ctx context.Context, by readback.Token, records []*record.Record) (lines []any, cut []readback.RunID, _ error)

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
		records, next, err := s.search(ctx, by, in.RunFilter)
		if err != nil {
			return page, err
		}
		if len(records) == 0 {
			return page, s.checkNames(ctx, by, in.RunFilter)
		}
		values, cut, err := lines(ctx, by, records)
		if err != nil {
			return page, err
		}
		for _, value := range values {
			line, err := wire.Marshal(value)
			if err != nil {
				return page, err
			}
			page.Lines = append(page.Lines, line)
		}
		page.Runs, page.Cut, page.Next = len(records), cut, next
		return page, nil
	},
})

func exportRuns(_ context.Context, by readback.Token, records []*record.Record) (lines []any, cut []readback.RunID, _ error) {
	for _, r := range records {
		lines = append(lines, authority.View(by, views.Shareable(&r.Run)))
	}
	return lines, cut, nil
}

func (s *Service) exportPROV(ctx context.Context, by readback.Token, records []*record.Record) (lines []any, cut []readback.RunID, _ error) {
	graphs, err := s.runGraphs(ctx, by, records)
	if err != nil {
		return nil, nil, err
	}
	for i, g := range graphs {
		if !g.Complete {
			cut = append(cut, records[i].ID)
		}
		document, err := encodePROV(g)
		if err != nil {
			return nil, nil, err
		}
		lines = append(lines, json.RawMessage(document))
	}
	return lines, cut, nil
}

func (s *Service) exportEvents(ctx context.Context, by readback.Token, records []*record.Record) (lines []any, cut []readback.RunID, _ error) {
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
			lines = append(lines, event)
		}
	}
	return lines, cut, nil
}
