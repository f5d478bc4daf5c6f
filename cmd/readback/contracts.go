package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/verifiers/rungs"
)

func contractsCommand() *cobra.Command {
	listContracts := func(ctx context.Context, s session, _ []string) error {
		return list(ctx, s, "/v1/contracts", terminal.Contracts)
	}
	cmd := calling(&cobra.Command{Use: "contracts", Short: "List, add and show contracts", Args: cobra.NoArgs}, listContracts)
	cmd.AddCommand(
		calling(&cobra.Command{Use: "list", Short: "List the contracts", Args: arguments(0, 0)}, listContracts),
		applyCommand(),
		calling(&cobra.Command{Use: "show NAME|DIGEST", Short: "Print a contract as it was frozen", Args: arguments(1, 1)},
			func(ctx context.Context, s session, args []string) error {
				canonical, err := s.Bytes(ctx, http.MethodGet, "/v1/contracts/"+url.PathEscape(args[0]), nil)
				if err != nil {
					return err
				}
				return s.indented(canonical)
			}),
		&cobra.Command{Use: "schema", Short: "Print a JSON Schema of contracts, for editors", Args: arguments(0, 0), RunE: printSchema},
	)
	return cmd
}

func printSchema(cmd *cobra.Command, _ []string) error {
	schema, err := rungs.Format.Schema()
	if err == nil {
		_, err = cmd.OutOrStdout().Write(schema)
	}
	return err
}

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "apply FILE...", Short: "Add or change contracts; open runs keep the version that they have", Args: arguments(1, math.MaxInt)}
	dryRun := cmd.Flags().Bool("dry-run", false, "change nothing, and only say which registrations an edit would retire")
	return calling(cmd, func(ctx context.Context, s session, paths []string) error {
		return applyContracts(ctx, s, paths, *dryRun)
	})
}

// applyContracts reads every file first, so that a mistake in one leaves all as they were.
func applyContracts(ctx context.Context, s session, paths []string, dryRun bool) error {
	route := "/v1/contracts"
	if dryRun {
		route += "?dry_run=true"
	}
	texts := make([][]byte, len(paths))
	for i, path := range paths {
		var err error
		if texts[i], err = readFile(path, contract.MaxSize); err != nil {
			return err
		}
		if _, err = rungs.Format.Parse(path, texts[i]); errors.Is(err, contract.ErrNoAddress) {
			// Only the server has its addresses, so only it can tell.
			if _, err = client.Post[rpc.Applied](ctx, s.API, "/v1/contracts?dry_run=true", texts[i]); err != nil {
				err = fmt.Errorf("%s: %w", path, err)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, text := range texts {
		applied, err := client.Post[rpc.Applied](ctx, s.API, route, text)
		if err != nil {
			return err
		}
		if err := show(s.output, applied, terminal.Applied); err != nil {
			return err
		}
	}
	return nil
}

func readContract(path string, addresses contract.Deployment) (*contract.Contract, error) {
	text, err := readFile(path, contract.MaxSize)
	if err != nil {
		return nil, err
	}
	return rungs.Format.ParseFor(addresses, path, text)
}
