package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/present/terminal"
)

func sqlCommand() *cobra.Command {
	const short = "Run a SELECT on the views of runs, checks, sources, spans and decisions"
	cmd := &cobra.Command{
		Use: "sql QUERY", Short: short, Args: arguments(1, 1),
		Long: short + `: view_runs, view_checks, view_sources, view_spans and view_decisions.
With - as the QUERY, it is read from standard input.`,
		Example: `  readback sql "SELECT contract, verdict, count() FROM view_runs GROUP BY ALL"`,
	}
	csv := cmd.Flags().Bool("csv", false, "print CSV, with text marked so that a spreadsheet runs none of it")
	return calling(cmd, func(ctx context.Context, s session, args []string) error {
		if *csv && s.json {
			return errors.New("give either --csv or --json")
		}
		query := args[0]
		if query == "-" {
			text, err := readWhole("-", ingest.MaxRequest)
			if err != nil {
				return err
			}
			query, _, _ = transform.String(unicode.BOMOverride(transform.Nop), string(text)) // the decoders replace what they cannot read
		}
		result, err := client.Post[rpc.SQLResult](ctx, s.API, "/v1/sql", rpc.SQLRequest{Query: query})
		switch {
		case err != nil:
			return err
		case *csv:
			return terminal.AnswerAsCSV(s, result)
		}
		return show(s.output, result, terminal.Answer)
	})
}
