package api

import (
	"context"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// Monitors gives each monitor with its next slot and its recent ones.
func (s *Service) Monitors(ctx context.Context, by readback.Token) (list rpc.MonitorList, err error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return list, err
	}
	list.Monitors, err = s.Ledger.Monitors(ctx)
	return list, err
}

// RunMonitor opens an extra slot now, and waits up to wait for its verdict.
func (s *Service) RunMonitor(ctx context.Context, by readback.Token, name string, wait time.Duration) (readback.Run, error) {
	if err := authority.Require(by, authority.RunMonitors); err != nil {
		return readback.Run{}, err
	}
	r, err := s.Ledger.ExtraSlot(ctx, by, name)
	if err != nil {
		return readback.Run{}, err
	}
	return view(by, s.awaited(ctx, by, r, wait), nil)
}

func (r router) monitorRoutes() {
	route(r, "GET /v1/monitors", "list-monitors", "List the monitors and their recent slots", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.MonitorList], error) {
		return ok(r.Monitors(ctx, by))
	})
	route(r, "POST /v1/monitors/{name}/run", "run-monitor", "Open an extra slot now", func(ctx context.Context, by token, in *struct {
		NamePath
		WaitQuery
	},
	) (*runReply, error) {
		wait, err := ingest.Wait(in.Wait)
		if err != nil {
			return nil, err
		}
		out, err := ok(r.RunMonitor(ctx, by, in.Name, wait))
		out.Status = claimStatus(out.Body)
		return out, err
	})
}
