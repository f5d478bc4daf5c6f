package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/lineage/prov"
)

const lineageArgument = "\n\nID is a run's id, CONTRACT/KEY, a source's URL, a version such as model=NAME, a contract, a datum, a dataset, a job, or any node's id."

func lineageCommand() *cobra.Command {
	var request rpc.LineageRequest
	var up, down bool
	const short = "Show what something rests on, or what rests on it"
	cmd := calling(&cobra.Command{
		Use: "lineage ID --up|--down", Short: short, Args: arguments(1, 1),
		Long: short + "." + lineageArgument,
	}, func(ctx context.Context, s session, args []string) error {
		if up == down {
			return errors.New("give either --up, for what it rests on, or --down, for what rests on it")
		}
		direction := prov.Up
		if down {
			direction = prov.Down
		}
		query := url.Values{
			"id": {args[0]}, "direction": {string(direction)}, "depth": {strconv.Itoa(request.Depth)},
			"limit": {strconv.Itoa(request.Limit)}, "before": {strconv.FormatUint(request.Before, 10)},
		}
		g, err := client.Get[prov.Graph](ctx, s.API, "/v1/lineage?"+query.Encode())
		if err != nil {
			return err
		}
		if down && !s.json {
			if err := list(ctx, s, impactPath(rpc.ImpactRequest{ID: args[0], Limit: 1}), terminal.ImpactTotals); err != nil {
				return err
			}
			fmt.Fprintln(s)
		}
		return show(s.output, g, terminal.Lineage)
	})
	cmd.Flags().BoolVar(&up, "up", false, "what it rests on")
	cmd.Flags().BoolVar(&down, "down", false, "what rests on it")
	cmd.Flags().IntVar(&request.Depth, "depth", 0, "the most edges to follow, up to 200 (default 50)")
	cmd.Flags().IntVar(&request.Limit, "limit", 0, "the most runs to take at each level, up to 1000 (default 100)")
	cmd.Flags().Uint64Var(&request.Before, "before", 0, "continue a walk that was cut, with older runs")
	return cmd
}
