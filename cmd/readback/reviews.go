package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
)

func reviewCommand() *cobra.Command {
	var request rpc.ReviewRequest
	var wait time.Duration
	const short = "Confirm or overturn a verdict, or have the run read again"
	cmd := calling(&cobra.Command{Use: "review RUN confirm|overturn|reread", Short: short, Long: short + "." + runArgument, Args: arguments(2, 2)},
		func(ctx context.Context, s session, args []string) error {
			request.Action = readback.ReviewAction(args[1])
			before, err := s.Run(ctx, runID(args[0]), 0)
			if err != nil {
				return err
			}
			id := before.ID
			if request.Receipt == "" {
				if request.Receipt, err = receiptUnderReview(before, request); err != nil {
					return err
				}
			}
			run, err := client.Post[readback.Run](ctx, s.API, client.RunPath(id, "/reviews?wait="+url.QueryEscape(wait.String())), request)
			if err != nil {
				return err
			}
			if len(run.Reviews) == len(before.Reviews) {
				fmt.Fprintln(os.Stderr, "Nothing changed: the run already has this review.")
			}
			if err := show(s.output, run, terminal.Reviewed); err != nil {
				return err
			}
			if run.Rereading() {
				return exitUnknown
			}
			return exitWith(run.Verdict)
		})
	cmd.Flags().StringVar(&request.Note, "note", "", "why; needed to overturn")
	cmd.Flags().StringVar(&request.Receipt, "receipt", "", "the digest of the receipt that you looked at (default: the newest)")
	cmd.Flags().DurationVar(&wait, "wait", time.Minute, "how long to wait for a reread")
	cmd.AddCommand(queueCommand("queue", "List a random sample of VERIFIED runs, the false dones and the UNKNOWNs", func(ctx context.Context, s session, query string) error {
		return list(ctx, s, "/v1/reviews/queue?"+query, terminal.ReviewQueue)
	}))
	return cmd
}

// receiptUnderReview is the newest, unless the request repeats the review that stands: run twice, an overturn must not undo itself.
func receiptUnderReview(run readback.Run, request rpc.ReviewRequest) (string, error) {
	n := len(run.Receipts)
	if n == 0 {
		return "", fmt.Errorf("run %s has no verdict to review yet: it is %s", run.ID, run.State)
	}
	if last := run.Overturned(); last != nil && request.Action == readback.ReviewOverturn {
		if last.Note != strings.TrimSpace(request.Note) {
			return "", fmt.Errorf("%s has already overturned this run to %s; to overturn that, add --receipt %s", last.By, run.Verdict, run.Receipts[n-1].Digest)
		}
		n = last.Reviewed
	}
	return run.Receipts[n-1].Digest, nil
}

// queueCommand lists work for a reviewer, under a [rpc.QueueFilter].
func queueCommand(use, short string, run func(ctx context.Context, s session, query string) error) *cobra.Command {
	var filter rpc.QueueFilter
	cmd := calling(&cobra.Command{Use: use, Short: short, Args: arguments(0, 0)}, func(ctx context.Context, s session, _ []string) error {
		return run(ctx, s, url.Values{"family": {filter.Family}, "limit": {strconv.Itoa(filter.Limit)}}.Encode())
	})
	cmd.Flags().StringVar(&filter.Family, "family", "", "only runs of this family")
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "how many runs of each kind, up to 200 (default 10)")
	return cmd
}
