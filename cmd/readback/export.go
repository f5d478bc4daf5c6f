package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/export"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Write runs as JSON Lines, newest first: OpenLineage events, PROV-JSON or the runs themselves", Args: arguments(0, 0),
	}
	format := cmd.Flags().String("format", string(readback.ExportOpenLineage), "openlineage, prov or runs")
	filter := runFilterFlags(cmd, [2]string{"before", "continue an export that stopped"})
	return calling(cmd, func(ctx context.Context, s session, _ []string) error {
		query := filter()
		query.Set("format", *format)
		runs, err := export.Stream(ctx, s.Client, query, s.Writer, os.Stderr)
		if err == nil {
			fmt.Fprintf(os.Stderr, "Runs exported: %d\n", runs)
		}
		return err
	})
}
