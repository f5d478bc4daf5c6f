package main

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/tool"
)

func discoverCommand() *cobra.Command {
	var out output
	var config verifiers.Config
	var login string
	var headers, origins []string
	cmd := &cobra.Command{
		Use: "discover URL", Short: "List an MCP server's or a page's tools, as sources to paste", Args: arguments(1, 1),
		Example: "  readback discover https://pay.example/mcp --header \"Authorization: Bearer $KEY\"\n  readback discover https://portal.example/orders --login portal",
		RunE: func(cmd *cobra.Command, args []string) error {
			header := http.Header{}
			for _, text := range headers {
				name, value, ok := strings.Cut(text, ":")
				if !ok || !httpguts.ValidHeaderFieldName(name) {
					return errors.New(`write --header as "Name: value"`)
				}
				header.Set(name, strings.TrimSpace(value))
			}
			verifier := verifiers.New(config)
			defer verifier.Close()
			offer, err := verifier.Discover(cmd.Context(), args[0], header, login, origins)
			if err != nil {
				return err
			}
			return show(out, offer, func(w io.Writer, o tool.Offer) { _, _ = io.WriteString(w, o.Sources()) })
		},
	}
	cmd.Flags().StringArrayVar(&headers, "header", nil, `a header for an MCP server, as "Name: value"; repeat it for more`)
	cmd.Flags().StringVar(&login, "login", "", "the saved login to open a page with")
	cmd.Flags().StringArrayVar(&origins, "origin", nil, "another origin that the page may load from; repeat it for more")
	verifierFlags(cmd, &config)
	out.register(cmd)
	return cmd
}
