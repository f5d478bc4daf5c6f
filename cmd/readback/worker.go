package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/worker"
)

func workerCommand() *cobra.Command {
	var config worker.Config
	var metricsListen, metricsToken string
	cmd := &cobra.Command{
		Use: "worker", Short: "Run verifiers alone, near the systems that they read", Args: arguments(0, 0),
		Example: "  READBACK_TOKEN=$(readback tokens create edge --role worker) readback worker --nats nats://readback.internal:4222",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if config.Token == "" {
				return errors.New("a worker needs --token or READBACK_TOKEN; make one with `readback tokens create NAME --role worker`")
			}
			config.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
			if metricsListen != "" {
				url, stop, err := telemetry.From(cmd.Context()).Listen(cmd.Context(), metricsListen, metricsToken)
				if err != nil {
					return err
				}
				defer stop()
				fmt.Println("Metrics are at", url)
			}
			stop, err := worker.Connect(cmd.Context(), config)
			if err != nil {
				return err
			}
			defer stop()
			fmt.Println("The worker is ready.")
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&config.NATS, "nats", "nats://"+server.DefaultNATSListen, "the server's NATS address, or a cluster's with commas between")
	trustFlags(cmd, &config.Trust)
	cmd.Flags().StringVar(&config.Token, "token", "", "a token with the role worker")
	verifierFlags(cmd, &config.Verifiers)
	cmd.Flags().StringVar(&metricsListen, "metrics-listen", "", "answer GET /metrics at this address")
	cmd.Flags().StringVar(&metricsToken, "metrics-token", "", "a secret of your choice that a scrape must send as its bearer token; needed unless the address is loopback")
	return asService(cmd, "readback-worker", &config.ShutdownGrace)
}
