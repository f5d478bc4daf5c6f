package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
)

func monitorsCommand() *cobra.Command {
	cmd := calling(&cobra.Command{Use: "monitors", Short: "Show each monitor's next slot and its recent ones", Args: arguments(0, 0)},
		func(ctx context.Context, s session, _ []string) error {
			return list(ctx, s, "/v1/monitors", terminal.Monitors)
		})
	cmd.AddCommand(runMonitorCommand())
	return cmd
}

func runMonitorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "run NAME", Short: "Open an extra slot now, and exit with its verdict", Args: arguments(1, 1)}
	wait := cmd.Flags().Duration("wait", 24*time.Hour, "how long to wait for the verdict; with 0, only the run's id is printed")
	cmd.Flags().Lookup("wait").NoOptDefVal = "24h"
	return calling(cmd, func(ctx context.Context, s session, args []string) error {
		run, err := client.Post[readback.Run](ctx, s.API, "/v1/monitors/"+url.PathEscape(args[0])+"/run", nil)
		if err != nil {
			return err
		}
		if *wait > 0 {
			if run, err = s.Run(ctx, run.ID, *wait); err != nil {
				return err
			}
		}
		return showOutcome(s, run, *wait)
	})
}

// showOutcome prints a run's id or, if it was waited for, its verdict, which is then the exit status.
func showOutcome(s session, run readback.Run, wait time.Duration) error {
	if wait == 0 {
		return show(s.output, run, func(w io.Writer, r readback.Run) { fmt.Fprintln(w, r.ID) })
	}
	err := show(s.output, run, func(w io.Writer, r readback.Run) {
		terminal.Verdict(w, r)
		fmt.Fprintln(w, "run", r.ID)
	})
	if err != nil {
		return err
	}
	return exitWith(run.Verdict)
}
