package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/present/code"
	"github.com/readback/readback/internal/present/terminal"
)

const runArgument = "\nRUN is a run's id, or CONTRACT/KEY."

func runsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runs", Short: "List runs, newest first", Args: arguments(0, 0)}
	filter := runFilterFlags(cmd, [2]string{"before", "continue a list"}, [2]string{"limit", "how many runs, up to 1000 (default 50)"})
	return calling(cmd, func(ctx context.Context, s session, _ []string) error {
		return list(ctx, s, "/v1/runs?"+filter().Encode(), terminal.Runs)
	})
}

// runFilterFlags gives cmd the flags that choose runs, and more, each a name and its help. The result makes their query.
func runFilterFlags(cmd *cobra.Command, more ...[2]string) func() url.Values {
	filters := append([][2]string{
		{"contract", "only runs of this contract"},
		{"family", "only runs of this family"},
		{"key", "only runs with this key"},
		{"agent", "only runs for this token name"},
		{"verdict", "only VERIFIED, REFUTED or UNKNOWN runs"},
		{"state", "only open, verifying or finished runs"},
		{"reason", "only runs with a source unresolved for this reason, such as auth"},
		{"version", "only runs with this version: NAME=VALUE, or a value under any name"},
		{"since", "only runs opened since this time, date (UTC) or age, such as 24h or 7d"},
		{"until", "only runs opened before this time or age, or up to the end of this date (UTC)"},
	}, more...)
	for _, f := range filters {
		cmd.Flags().String(f[0], "", f[1])
	}
	cmd.Flags().Lookup("key").Annotations = map[string][]string{perRun: {}}
	cmd.Flags().Bool("false-done", false, "only runs whose agent said done and was refuted")
	filters = append(filters, [2]string{"false-done"})
	return func() url.Values {
		query := url.Values{}
		for _, f := range filters {
			if flag := cmd.Flags().Lookup(f[0]); flag.Changed {
				query.Set(strings.ReplaceAll(flag.Name, "-", "_"), flag.Value.String())
			}
		}
		return query
	}
}

// explained is a run with its spans.
type explained struct {
	readback.Run
	rpc.Trace
}

func whyCommand() *cobra.Command {
	var wait time.Duration
	const short = "Explain a run: what was asked, said, done and read, and each check"
	cmd := calling(&cobra.Command{Use: "why RUN", Short: short, Long: short + "." + runArgument, Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) (err error) {
			var e explained
			if e.Run, err = s.Run(ctx, runID(args[0]), wait); err != nil {
				return err
			}
			if e.Trace, err = client.Get[rpc.Trace](ctx, s.API, client.RunPath(e.ID, "/spans")); err != nil {
				return err
			}
			if err := show(s.output, e, func(w io.Writer, e explained) {
				terminal.Why(w, e.Run, e.Trace)
				terminal.Code(w, e.Run, evidenceOf(ctx, s, e.Run))
			}); err != nil {
				return err
			}
			return exitWith(e.Verdict)
		})
	waitFlag(cmd, &wait)
	return cmd
}

// evidenceOf fetches what is behind a run's newest receipt.
func evidenceOf(ctx context.Context, s session, run readback.Run) code.Fetch {
	return func(source, attachment string) ([]byte, error) {
		data, err := s.Bytes(ctx, http.MethodGet, evidencePath(run.ID, source, attachment, false, len(run.Receipts)), nil)
		if problem, ok := errors.AsType[*readback.Problem](err); ok && (problem.Status == http.StatusForbidden || run.Erased) {
			return nil, nil
		}
		return data, err
	}
}

func evidencePath(run readback.RunID, source, attachment string, before bool, receipt int) string {
	path := client.RunPath(run, "/evidence/"+url.PathEscape(source))
	if attachment != "" {
		path += "/" + url.PathEscape(attachment)
	}
	return path + "?before=" + strconv.FormatBool(before) + "&n=" + strconv.Itoa(receipt)
}

func evidenceCommand() *cobra.Command {
	var before bool
	var attachment string
	var receipt int
	const short = "Print all that was read from one of a run's sources"
	cmd := calling(&cobra.Command{Use: "evidence RUN SOURCE", Short: short, Long: short + "." + runArgument, Args: arguments(2, 2)},
		func(ctx context.Context, s session, args []string) error {
			value, err := s.Bytes(ctx, http.MethodGet, evidencePath(runID(args[0]), args[1], attachment, before, receipt), nil)
			if err != nil {
				return err
			}
			if attachment != "" {
				return writeAttachment(os.Stdout, value)
			}
			return s.indented(value)
		})
	cmd.Flags().BoolVar(&before, "at-opening", false, "the read at opening, not the deciding one")
	cmd.Flags().IntVar(&receipt, "of-receipt", 0, "the read behind this receipt, from 1 (default: the newest)")
	cmd.Flags().StringVar(&attachment, "attachment", "", "write this attachment instead, such as screenshot.jpg; redirect it to a file")
	return cmd
}

// writeAttachment keeps a page's own bytes away from a terminal, which would obey any escapes in them.
func writeAttachment(to *os.File, data []byte) error {
	if progress.IsTerminal(to) {
		return errors.New("an attachment is not printed to a terminal; add > FILE")
	}
	_, err := to.Write(data)
	return err
}
