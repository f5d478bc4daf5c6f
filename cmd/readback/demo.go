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
			if config.Data == "" {
				if config.Data, err = os.MkdirTemp("", "readback-demo-"); err != nil {
					return err
				}
				defer os.RemoveAll(config.Data)
			}
			for flag, address := range map[string]*string{"listen": &config.Listen, "nats-listen": &config.NATSListen} {
				if cmd.Flags().Changed(flag) {
					continue
				}
				if free, err := new(net.ListenConfig).Listen(ctx, "tcp", *address); err != nil || free.Close() != nil {
					*address = "127.0.0.1:0"
				}
			}
			config.Verifiers.Getenv = demo.Getenv
			return serve(ctx, config, slog.LevelWarn, func(s *server.Server) error {
				d, err := demo.Start(ctx, s)
				if err != nil {
					return err
				}
				defer d.Close()
				caught, err := d.Play(ctx, os.Stdout, config.Verifiers.Chromium)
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
	cmd.Flags().BoolVar(&once, "once", false, "exit after the decisions")
	return cmd
}

// invocation is how this program was started, for commands that the user can paste.
func invocation() string {
	if strings.Contains(os.Args[0], string(filepath.Separator)+"go-build") {
		return "go run ./cmd/readback"
	}
	return os.Args[0]
}
