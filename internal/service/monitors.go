package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// ListMonitors gives each monitor with its next slot and its recent ones.
var ListMonitors = declare(operation[struct{}, rpc.MonitorList]{
	name: "list-monitors", summary: "List the monitors and their recent slots",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/monitors",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (list rpc.MonitorList, err error) {
		list.Monitors, err = s.Ledger.Monitors(ctx)
		return list, err
	},
})

// MonitorInput names a monitor, and how long to wait.
type MonitorInput struct {
	ByName
	Waiting
}

// RunMonitor opens an extra slot now, and waits for its verdict if asked to.
var RunMonitor = declare(operation[MonitorInput, readback.Run]{
	name: "run-monitor", summary: "Open an extra slot now",
	who:     who{action: authority.RunMonitors},
	route:   "POST /v1/monitors/{name}/run",
	pending: lacksVerdict,
	do: func(ctx context.Context, s *Service, by token, in MonitorInput) (readback.Run, error) {
		wait, err := ingest.Wait(in.Wait)
		if err != nil {
			return readback.Run{}, err
		}
		r, err := s.Ledger.ExtraSlot(ctx, by, in.Name)
		if err != nil {
			return readback.Run{}, err
		}
		return view(by, s.awaited(ctx, by, r, wait), nil)
	},
})
