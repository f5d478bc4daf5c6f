package main

import (
	"context"
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/present/terminal"
)

// maxLabelFile leaves room for columns that are not sent.
const maxLabelFile = 16 << 20

func labelsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "labels", Short: "List and label typed choices", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(
		calling(&cobra.Command{Use: "import FILE", Short: "Import labels from CSV or JSON Lines with run, key and correct; one bad line refuses the file", Args: arguments(1, 1)}, importLabels),
		queueCommand("queue", "List the unlabelled choices of a random sample of runs", func(ctx context.Context, s session, query string) error {
			return list(ctx, s, "/v1/choices/unlabelled?"+query, terminal.Choices)
		}),
	)
	return cmd
}

func importLabels(ctx context.Context, s session, args []string) error {
	data, err := readFile(args[0], maxLabelFile)
	if err != nil {
		return err
	}
	if len(data) > maxLabelFile {
		return fmt.Errorf("%w; split it", errFileTooLarge(args[0], maxLabelFile))
	}
	labels, err := ingest.LabelFile(data)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	line := progress.OnTerminal(os.Stderr, fmt.Sprintf("keeping %d labels", len(labels)))
	counts, err := client.Post[rpc.LabelCounts](ctx, s.API, "/v1/labels", rpc.LabelList{Labels: labels})
	if line.End(); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return show(s.output, counts, terminal.Labelled)
}

func workflowCommand() *cobra.Command {
	return calling(&cobra.Command{Use: "workflow FAMILY...", Short: "Bound the chance that any step of a workflow goes wrong", Args: cobra.MinimumNArgs(1)},
		func(ctx context.Context, s session, args []string) error {
			return list(ctx, s, "/v1/workflow?"+url.Values{"family": args}.Encode(), terminal.Workflow)
		})
}
