package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/verifiers"
)

func serveCommand() *cobra.Command {
	var config server.Config
	var dsn string
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the server, with NATS and ClickHouse inside it unless told otherwise", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if dsn != "" {
				if config.ClickHouse, err = clickhouse.ParseDSN(dsn); err != nil {
					// The parser's own message may quote the password.
					return errors.New("--clickhouse must look like clickhouse://USER:PASSWORD@HOST:9000/DATABASE")
				}
			}
			return serve(cmd.Context(), config, slog.LevelInfo, func(s *server.Server) error {
				fmt.Println("Readback is ready.")
				printAddresses(s)
				return s.Wait(cmd.Context())
			})
		},
	}
	serverFlags(cmd, &config, server.Config{Data: datadir.Default(), Listen: server.DefaultListen, NATSListen: server.DefaultNATSListen})
	flags := cmd.Flags()
	flags.StringVar(&config.NATS, "nats", "", "use the NATS server at this URL; see nats-config")
	flags.IntVar(&config.Replicas, "replicas", 1, "copies of the journal, when it is created on a NATS cluster")
	flags.StringVar(&dsn, "clickhouse", "", "use the ClickHouse server at this DSN")
	flags.StringSliceVar(&config.KeepAttributes, "keep-attribute", nil, "also keep this text attribute of spans; a trailing * matches any ending")
	return cmd
}

func serverFlags(cmd *cobra.Command, config *server.Config, defaults server.Config) {
	flags := cmd.Flags()
	flags.StringVar(&config.Data, "data", defaults.Data, "the folder for everything that is stored")
	flags.StringVar(&config.Listen, "listen", defaults.Listen, "the HTTP address")
	flags.StringVar(&config.NATSListen, "nats-listen", defaults.NATSListen, "the embedded NATS server's address")
	flags.StringVar(&config.EngineLibrary, "engine-library", "", "a libchdb.so of version 26.7 to embed, so that none is fetched")
	verifierFlags(cmd, &config.Verifiers)
}

func verifierFlags(cmd *cobra.Command, config *verifiers.Config) {
	cmd.Flags().StringVar(&config.SecretsDir, "secrets", "", "a folder with a file for each secret, besides the READBACK_SECRET_NAME variables")
}

// serve starts a server that other commands can find, and stops it when use returns.
func serve(ctx context.Context, config server.Config, level slog.Level, use func(*server.Server) error) error {
	config.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	config.Progress = os.Stderr
	s, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	defer s.Close()
	withdraw, err := s.Dir.Announce(s.URL)
	if err != nil {
		config.Log.Warn("other commands will need --data to find this server", "cause", err)
	}
	defer withdraw()
	return use(s)
}

func printAddresses(s *server.Server) {
	fmt.Println("  HTTP        ", s.URL)
	if s.NATSURL != "" {
		fmt.Println("  NATS        ", s.NATSURL)
	}
	fmt.Println("  admin token ", s.Dir.Path(datadir.AdminToken))
}

func natsConfigCommand() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use: "nats-config", Short: "Print the configuration that an outside NATS server needs", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			config, err := server.NATSConfig(data)
			fmt.Print(config)
			return err
		},
	}
	cmd.Flags().StringVar(&data, "data", datadir.Default(), "the data folder of the server that will use it")
	return cmd
}
