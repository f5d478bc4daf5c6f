package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/present/say"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Write runs as JSON Lines, newest first: OpenLineage events, PROV-JSON or the runs themselves", Args: arguments(0, 0),
	}
	format := cmd.Flags().String("format", string(rpc.ExportOpenLineage), "openlineage, prov or runs")
	filter := runFilterFlags(cmd, [2]string{"before", "continue an export that stopped"})
	return calling(cmd, func(ctx context.Context, s session, _ []string) error {
		query := filter()
		query.Set("format", *format)
		line := besideOutput("runs exported")
		runs, err := writeExport(s, s.Export(ctx, query), line)
		if line.End(); err == nil {
			fmt.Fprintf(os.Stderr, "Runs exported: %d\n", runs)
		}
		return err
	})
}

// writeExport prints whole pages, and counts their runs.
func writeExport(out io.Writer, pages iter.Seq2[rpc.ExportPage, error], line *progress.Line) (runs int, _ error) {
	var next uint64
	var text bytes.Buffer
	for page, err := range pages {
		if err != nil && next != 0 {
			return runs, fmt.Errorf("the export stopped after %d runs; add --before %d for the rest: %w", runs, next, err)
		} else if err != nil {
			return runs, err
		}
		for _, line := range page.Lines {
			text.WriteString(say.PlainJSON(string(line)))
			text.WriteByte('\n')
		}
		if _, err := text.WriteTo(out); err != nil {
			return runs, err
		}
		if runs, next = runs+page.Runs, page.Next; next != 0 {
			line.Show(uint64(runs), uint64(runs)+next-1)
		}
	}
	return runs, nil
}

// besideOutput is for a command that prints as it goes. On a terminal, its output is its progress.
func besideOutput(what string) *progress.Line {
	if progress.IsTerminal(os.Stdout) {
		return nil
	}
	return progress.OnTerminal(os.Stderr, what)
}
