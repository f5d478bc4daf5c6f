package main

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/demo"
	"github.com/readback/readback/internal/server"
)

func demoCommand() *cobra.Command {
	var config server.Config
	var once bool
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch Readback check sample agents that act on a sample world", Args: arguments(0, 0),
		Long: "Watch Readback check sample agents that act on a sample world.\nUnless --data names a folder, what it stores is removed when it ends.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx := cmd.Context()
			remove, err := ensureData(&config, "readback-demo-")
			if err != nil {
				return err
			}
			defer remove()
			preferDefaultPorts(cmd, &config)
			workshop, err := os.MkdirTemp("", "shop-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(workshop)
			allowRepositories(&config, workshop)
			config.Verifiers.Getenv = demo.Getenv
			return serve(ctx, config, slog.LevelWarn, func(s *server.Server) error {
				d, err := demo.Start(ctx, s)
				if err != nil {
					return err
				}
				defer d.Close()
				caught, err := d.Play(ctx, os.Stdout, config.Verifiers.Chromium)
				if err == nil {
					err = d.PlayCoder(ctx, os.Stdout, workshop)
				}
				if err != nil {
					return err
				}
				if err := d.Decide(ctx, os.Stdout); err != nil || once {
					return err
				}
				fmt.Println("\nStill serving; stop with Ctrl-C.")
				printAddresses(ctx, s)
				fmt.Println("  sample world", d.WorldURL)
				fmt.Printf("\nIn another terminal:\n  %[1]s runs\n  %[1]s why %[2]s\n  %[1]s families\n", invocation(), caught)
				return s.Wait(ctx)
			})
		},
	}
	serverFlags(cmd, &config, server.Config{Listen: server.DefaultListen, NATSListen: server.DefaultNATSListen})
	cmd.Flags().BoolVar(&once, "once", false, "exit when the demo ends, instead of serving on")
	return cmd
}

// ensureData gives a server that has no data folder a temporary one.
func ensureData(config *server.Config, prefix string) (remove func(), err error) {
	if config.Data != "" {
		return func() {}, nil
	}
	config.Data, err = os.MkdirTemp("", prefix)
	return func() { _ = os.RemoveAll(config.Data) }, err // the system clears what is left
}

const anyPort = "127.0.0.1:0"

// preferDefaultPorts takes any port in place of a default one that is busy.
func preferDefaultPorts(cmd *cobra.Command, config *server.Config) {
	for flag, address := range map[string]*string{"listen": &config.Listen, "nats-listen": &config.NATSListen} {
		if cmd.Flags().Changed(flag) {
			continue
		}
		if free, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", *address); err != nil || free.Close() != nil {
			*address = anyPort
		}
	}
}

// invocation is how this program was started, for commands that the user can paste.
func invocation() string {
	if strings.Contains(os.Args[0], string(filepath.Separator)+"go-build") {
		return "go run ./cmd/readback"
	}
	return os.Args[0]
}
