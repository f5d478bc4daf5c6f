package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
)

func connectionsCommand() *cobra.Command {
	cmd := calling(&cobra.Command{Use: "connections", Short: "List the assistants that were connected by OAuth", Args: cobra.NoArgs},
		func(ctx context.Context, s session, _ []string) error {
			return list(ctx, s, "/v1/connections", terminal.Connections)
		})
	cmd.AddCommand(calling(&cobra.Command{Use: "end NAME", Short: "End an assistant's connection", Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) error {
			token, err := client.Call[readback.Token](ctx, s.API, http.MethodDelete, "/v1/connections/"+url.PathEscape(args[0]), nil)
			if err != nil {
				return err
			}
			return show(s.output, token, func(w io.Writer, t readback.Token) { fmt.Fprintln(w, "Ended", t.Name) })
		}))
	return cmd
}
