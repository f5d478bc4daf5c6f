package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/service/authority"
)

func tokensCommand() *cobra.Command {
	listTokens := func(ctx context.Context, s session, _ []string) error {
		return list(ctx, s, "/v1/tokens", terminal.Tokens)
	}
	var role string
	var grants, tools, contracts []string
	create := calling(&cobra.Command{Use: "create NAME", Short: "Make a token, and print its secret this once", Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) error {
			request := rpc.TokenRequest{Name: args[0], Role: readback.Role(role), Grants: grants, Scope: readback.Scope{Contracts: contracts}}
			for _, tool := range tools {
				request.Tools = append(request.Tools, readback.Tool(tool))
			}
			token, err := client.Post[rpc.NewToken](ctx, s.API, "/v1/tokens", request)
			if err != nil {
				return err
			}
			return show(s.output, token, func(w io.Writer, t rpc.NewToken) { fmt.Fprintln(w, t.Secret) })
		})
	create.Flags().StringVar(&role, "role", string(readback.RoleAgent), "admin, agent, opener, reviewer, worker or metrics")
	create.Flags().StringSliceVar(&grants, "grant", nil, "a sensitive contract whose content the token may see; repeat it for more")
	// Not StringSlice, which reads an empty value as no names: a shell variable that was never set would then narrow nothing.
	create.Flags().StringArrayVar(&tools, "tool", nil, "narrow the token to this tool, such as submit_claim; repeat it for more")
	create.Flags().StringArrayVar(&contracts, "contract", nil, "narrow the token to this contract; repeat it for more")
	revoke := calling(&cobra.Command{Use: "revoke NAME", Short: "End a token, or cut off a person who uses single sign-on", Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) error {
			before, err := client.Get[rpc.TokenList](ctx, s.API, "/v1/tokens")
			if err != nil {
				return err
			}
			token, err := client.Call[readback.Token](ctx, s.API, http.MethodDelete, "/v1/tokens/"+url.PathEscape(args[0]), nil)
			if err != nil {
				return err
			}
			if authority.IsLastAdmin(before.Tokens, token.Name) {
				fmt.Fprintln(os.Stderr, "That was the last admin's token.", authority.WayBackIn)
			}
			return show(s.output, token, func(w io.Writer, t readback.Token) { fmt.Fprintln(w, "Revoked", t.Name) })
		})
	readmit := calling(&cobra.Command{Use: "readmit NAME", Short: "Let a person who was cut off use single sign-on again", Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) error {
			token, err := client.Call[readback.Token](ctx, s.API, http.MethodDelete, "/v1/tokens/"+url.PathEscape(args[0])+"/revocation", nil)
			if err != nil {
				return err
			}
			return show(s.output, token, func(w io.Writer, t readback.Token) { fmt.Fprintln(w, t.Name, "can sign in again") })
		})
	cmd := calling(&cobra.Command{Use: "tokens", Short: "List, make and revoke tokens", Args: cobra.NoArgs}, listTokens)
	cmd.AddCommand(calling(&cobra.Command{Use: "list", Short: "List the tokens", Args: arguments(0, 0)}, listTokens), create, revoke, readmit)
	return cmd
}
