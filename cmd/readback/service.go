package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/telemetry/export"
	"github.com/readback/readback/verifiers/rungs"
)

// stopAllowance is how long the parts of a process get to close after the grace, whatever they wait for.
const stopAllowance = 25 * time.Second

// asService wraps a command that runs until a signal, which is then no failure.
// Its context gets a recorder, and grace the value of --shutdown-grace.
func asService(cmd *cobra.Command, name string, grace *time.Duration) *cobra.Command {
	traces := export.Config{Service: name, Version: version(), Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	cmd.Flags().StringVar(&traces.Endpoint, "otlp-endpoint", "", "send Readback's own traces to this URL (default: OTEL_EXPORTER_OTLP_ENDPOINT, or none)")
	cmd.Flags().DurationVar(grace, "shutdown-grace", server.DefaultShutdownGrace, "how long work in progress may go on after SIGTERM")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *grace <= 0 {
			return fmt.Errorf("--shutdown-grace must be more than zero, and %s is not", *grace)
		}
		ctx := cmd.Context()
		provider, flush, err := export.Start(ctx, traces)
		if err != nil {
			return err
		}
		defer flush()
		cmd.SetContext(telemetry.With(ctx, telemetry.New(provider, rungs.Format.Names()...)))
		ended := make(chan error, 1)
		go func() { ended <- run(cmd, args) }() // if it does not end, the process does
		select {
		case err = <-ended:
		case <-ctx.Done():
			traces.Log.Info("stopping; a second signal ends the process at once")
			select {
			case err = <-ended:
			case <-time.After(*grace + stopAllowance):
				return fmt.Errorf("still not stopped %s after the signal; all that was acknowledged is kept", *grace+stopAllowance)
			}
		}
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return nil // it was still starting
		}
		return err
	}
	return cmd
}
