package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/system"
)

// serverCommands run a part of a server, or work on its data folder.
var serverCommands = []string{"demo", "serve", "worker", "nats-config", "backup", "restore", "hook", "ci"}

// refuseServerCommands has each say that it does not work on Windows, before it does anything.
func refuseServerCommands(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if slices.Contains(serverCommands, cmd.Name()) {
			cmd.Short += " (not on Windows)"
			cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
				return fmt.Errorf("`%s` %w; from here, name a server with --url and --token", cmd.CommandPath(), system.ErrWindows)
			}
		}
	}
}
