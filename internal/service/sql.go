package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
)

// QueryViews answers SQL. The views cover every contract, so no narrowed token may.
var QueryViews = declare(operation[JSON[rpc.SQLRequest], rpc.SQLResult]{
	name: "query-views", summary: "Run a SELECT on the views of the embedded ClickHouse",
	who:   who{action: authority.ReadAll},
	route: "POST /v1/sql",
	do: func(ctx context.Context, s *Service, _ token, in JSON[rpc.SQLRequest]) (rpc.SQLResult, error) {
		if s.Views == nil {
			return rpc.SQLResult{}, readback.Conflictf("this server uses an outside ClickHouse; query the views, such as view_runs, with a client of its own")
		}
		if err := s.Ledger.Sync(ctx); err != nil {
			return rpc.SQLResult{}, err
		}
		return s.Views.Query(ctx, in.Request.Query)
	},
})
