package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/command"
)

func serveCommand() *cobra.Command {
	var config server.Config
	var dsn string
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the server, with NATS and ClickHouse inside it unless told otherwise", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("retention") && config.Retention <= 0 {
				return errors.New("--retention must be more than zero; leave it out to keep content for good")
			}
			if config.ClickHouse, err = parseClickHouse(dsn); err != nil {
				return err
			}
			return serve(cmd.Context(), config, slog.LevelInfo, func(s *server.Server) error {
				if config.NoVerifiers {
					fmt.Println("Readback is keeping claims, and verifies them while a `readback worker` is connected.")
				} else {
					fmt.Println("Readback is ready.")
				}
				printAddresses(cmd.Context(), s)
				return s.Wait(cmd.Context())
			})
		},
	}
	serverFlags(cmd, &config, server.Config{Data: datadir.Default(), Listen: server.DefaultListen, NATSListen: server.DefaultNATSListen})
	flags := cmd.Flags()
	flags.StringVar(&config.NATS, "nats", "", "use the NATS server or cluster at these URLs, with commas between; see nats-config")
	flags.StringVar(&config.Keys, "keys", "", "the folder of keys that all servers share; nats-config makes it")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "a certificate chain in PEM form, with which HTTP, gRPC and the embedded NATS speak only TLS")
	flags.StringVar(&config.TLSKey, "tls-key", "", "that certificate's private key")
	trustFlags(cmd, &config.Trust)
	flags.BoolVar(&config.NoVerifiers, "no-verifiers", false, "read no sources here, and leave that to workers")
	flags.Uint64Var(&config.NewJournalAfter, "new-journal-after", 0, "if the journal is lost for good, start a new one after this `position`, which the error gives")
	flags.IntVar(&config.Replicas, "replicas", 0, "copies of the journal and the buckets (default: 3 on a NATS cluster, or else 1)")
	flags.DurationVar(&config.Retention, "retention", 0, "erase a run's content this long after its newest receipt, as in 720h (default: never)")
	flags.StringVar(&dsn, "clickhouse", "", "use the ClickHouse server at this DSN")
	channelFlags(cmd, &config)
	oidcFlags(cmd, &config.OIDC)
	flags.StringVar(&config.PublicURL, "public-url", "", "where people reach this server, for signing in and the links in notifications (default: the HTTP address)")
	flags.StringVar(&config.OpenLineage, "openlineage", "", "post every run's OpenLineage events to the consumer at this URL, such as Marquez")
	flags.StringVar(&config.OpenLineageKey, "openlineage-key", "", "that consumer's API key, sent as a bearer token")
	flags.Uint32Var(&config.Pace, "token-pace", 0, "the `calls` a second that a busy token gets while quiet ones are at work (default: 100 for each core)")
	flags.StringSliceVar(&config.KeepAttributes, "keep-attribute", nil, "also keep this attribute of spans, or with span.name their whole names; a trailing * matches any ending")
	return asService(cmd, "readback", &config.ShutdownGrace)
}

// parseClickHouse gives nil, which means the embedded engine, for no DSN.
func parseClickHouse(dsn string) (options *clickhouse.Options, err error) {
	if dsn != "" {
		options, err = clickhouse.ParseDSN(dsn)
	}
	if err != nil { // the parser's own message may quote the password
		return nil, errors.New("--clickhouse must look like clickhouse://USER:PASSWORD@HOST:9000/DATABASE")
	}
	return options, nil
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
	cmd.Flags().Var(&config.Rates, "rate", "the most requests to an origin, as https://api.example=10/s; repeat it for more")
	cmd.Flags().Var(&config.Addresses, "address", "what contracts call ${address:NAME}, as shop=https://shop.example/api; repeat it for more")
	cmd.Flags().StringVar(&config.SecretsDir, "secrets", "", "a folder with a file for each secret, besides the READBACK_SECRET_NAME variables")
	cmd.Flags().StringArrayVar(&config.FileRoots, "file-root", nil, "a folder that file, git and SQLite sources may read; repeat it for more")
	cmd.Flags().StringArrayVar(&config.AllowCommands, "allow-commands", nil, "a folder, or a remote's address, at or under which contracts may run commands in a sandbox; repeat it for more")
	cmd.Flags().StringArrayVar(&config.Toolchains, "toolchain", nil, "a further folder of programs or libraries that such commands may read; repeat it for more")
	cmd.Flags().DurationVar(&config.PageTimeout, "page-timeout", verifiers.DefaultPageTimeout, "how long one request, query or rendered page may take")
	chromiumFlag(cmd, &config.Chromium)
	if cmd.Flags().Lookup("data") == nil {
		cmd.Flags().StringVar(&config.DataDir, "data", "", "the data folder, which has the logins and which no file source may read (default: the local server's)")
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if config.PageTimeout <= 0 {
			return fmt.Errorf("--page-timeout must be more than zero, and %s is not", config.PageTimeout)
		}
		for flag, folders := range map[string][]string{
			"file-root": config.FileRoots, "toolchain": config.Toolchains, "allow-commands": slices.DeleteFunc(slices.Clone(config.AllowCommands), command.IsRemote),
		} {
			for _, folder := range folders {
				if info, err := os.Stat(folder); err != nil || !info.IsDir() {
					return fmt.Errorf("--%s must be a folder that exists, and %q is not", flag, folder)
				}
			}
		}
		if _, err := exec.LookPath(config.Chromium); config.Chromium != "" && err != nil {
			return fmt.Errorf("--chromium: %w", err)
		}
		if config.DataDir == "" {
			local, _ := datadir.Find("", "") // with none, or several, the default folder is meant
			config.DataDir = cmp.Or(string(local.Dir), datadir.Default())
		}
		config.Vault = secrets.Files(config.DataDir)
		return nil
	}
}

func caFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "tls-ca", "", "a private authority's certificate in PEM form, trusted besides the system's")
}

func trustFlags(cmd *cobra.Command, trust *certs.Client) {
	caFlag(cmd, &trust.CA)
	natsCertFlags(cmd, trust)
}

func natsCertFlags(cmd *cobra.Command, trust *certs.Client) {
	cmd.Flags().StringVar(&trust.NATSCert, "nats-cert", "", "a client certificate in PEM form, for a NATS server that asks for one")
	cmd.Flags().StringVar(&trust.NATSKey, "nats-key", "", "that certificate's private key")
}

func chromiumFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "chromium", "", "the browser's executable (default: the one on PATH)")
}

// serve starts a server that other commands can find, and stops it when use returns.
func serve(ctx context.Context, config server.Config, level slog.Level, use func(*server.Server) error) error {
	config.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	config.Progress = os.Stderr
	go server.LimitHeap(ctx)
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

func printAddresses(ctx context.Context, s *server.Server) {
	if link, err := s.Dashboard.Link(ctx, s.AdminToken); err != nil {
		s.Service.Log.Warn("there is no sign-in link; sign in to the dashboard with a token", "cause", err)
	} else {
		fmt.Println("  dashboard   ", link)
	}
	fmt.Println("  HTTP        ", s.URL)
	if s.NATSURL != "" {
		fmt.Println("  NATS        ", s.NATSURL)
	}
	fmt.Println("  admin token ", s.Dir.Path(datadir.AdminToken))
}

func natsConfigCommand() *cobra.Command {
	var data, keys string
	cmd := &cobra.Command{
		Use: "nats-config", Short: "Print the configuration that an outside NATS server needs", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			configure, folder := server.NATSConfig, data
			if keys != "" {
				configure, folder = server.SharedNATSConfig, keys
			}
			config, err := configure(folder)
			fmt.Print(config)
			return err
		},
	}
	cmd.Flags().StringVar(&data, "data", datadir.Default(), "the data folder of the server that will use it")
	cmd.Flags().StringVar(&keys, "keys", "", "instead of --data, the folder of keys that several servers will share; missing keys are made")
	return cmd
}
