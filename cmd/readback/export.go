package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/engine/progress"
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
		line := besideOutput("runs exported")
		runs, err := export.Stream(ctx, s.Client, query, s.Writer, line.Show)
		if line.End(); err == nil {
			fmt.Fprintf(os.Stderr, "Runs exported: %d\n", runs)
		}
		return err
	})
}

// besideOutput is for a command that prints as it goes. On a terminal, its output is its progress.
func besideOutput(what string) *progress.Line {
	if progress.IsTerminal(os.Stdout) {
		return nil
	}
	return progress.OnTerminal(os.Stderr, what)
}
