package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// EraseRun removes a finished run's content, and gives what is left. It takes no grant, as it shows nothing.
var EraseRun = declare(operation[ByID, readback.Run]{
	name: "erase-run", summary: "Erase a finished run's content",
	who:   who{action: authority.Erase},
	route: "DELETE /v1/runs/{id}/content",
	do: func(ctx context.Context, s *Service, by token, in ByID) (readback.Run, error) {
		run, err := ingest.RunID(in.ID)
		if err != nil {
			return readback.Run{}, err
		}
		r, err := s.Ledger.Erase(ctx, by, run)
		return view(by, r, err)
	},
})
