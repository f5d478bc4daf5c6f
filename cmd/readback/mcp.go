package main

import (
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/readback/readback/api/bridge"
)

func mcpCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use: "mcp", Short: "Offer a server's tools to an MCP client on standard input and output", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(t.token) == "" {
				return errors.New("a model gets a token of its own, never the admin's by default; make one with `readback tokens create NAME` and set READBACK_TOKEN")
			}
			server, err := bridge.New(cmd.Context(), t.connect)
			if err == nil {
				err = server.Run(cmd.Context(), &mcp.StdioTransport{})
			}
			if cmd.Context().Err() != nil {
				return nil
			}
			return err
		},
	}
	t.register(cmd)
	cmd.Flags().Lookup("token").Usage = "the token that the model acts as (required)"
	return cmd
}
