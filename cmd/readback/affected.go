package main

import (
	"context"
	"errors"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/terminal"
)

func affectedCommand() *cobra.Command {
	var request rpc.ImpactRequest
	var reread bool
	var note string
	const short = "List the runs that rest on something, or have them all read again"
	cmd := calling(&cobra.Command{
		Use: "affected ID", Short: short, Long: short + "." + lineageArgument, Args: arguments(1, 1),
		Example: "  readback affected https://pay.example/v1/refunds\n  readback affected https://pay.example/v1/refunds --reread --note 'it served stale data'",
	}, func(ctx context.Context, s session, args []string) error {
		switch request.ID = args[0]; {
		case reread && (request.Limit != 0 || request.Before != 0):
			return errors.New("--reread takes all the runs, so it cannot have --limit or --before")
		case reread:
			total, err := s.RereadAll(ctx, rpc.RereadRequest{ID: request.ID, Note: note})
			if err != nil {
				return err
			}
			return show(s.output, total, terminal.Rereads)
		case note != "":
			return errors.New("--note needs --reread")
		}
		return list(ctx, s, impactPath(request), terminal.Impact)
	})
	cmd.Flags().IntVar(&request.Limit, "limit", 0, "how many runs to list, up to 1000 (default 100)")
	cmd.Flags().Uint64Var(&request.Before, "before", 0, "continue a list")
	cmd.Flags().BoolVar(&reread, "reread", false, "have every one of them read again")
	cmd.Flags().StringVar(&note, "note", "", "why they are read again")
	return cmd
}

func impactPath(r rpc.ImpactRequest) string {
	return "/v1/lineage/runs?" + url.Values{"id": {r.ID}, "limit": {strconv.Itoa(r.Limit)}, "before": {strconv.FormatUint(r.Before, 10)}}.Encode()
}
