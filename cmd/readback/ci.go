package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/coding/ci"
	"github.com/readback/readback/internal/server"
)

func ciCommand() *cobra.Command {
	var config server.Config
	var base, folder string
	var versions pairs
	cmd := &cobra.Command{
		Use: "ci --base REF", Short: "Check a pull request by the contract of its base, with no standing server", Args: arguments(0, 0),
		Long: "Check a pull request by the contract of its base, with no standing server.\n" +
			"It prints a Markdown summary, saves it with a pack, and exits with the verdict. The base is checked out for a moment.",
		Example: "  readback ci --base origin/main --out ../readback",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if base == "" {
				return errors.New("name the branch that the change is for, as in --base origin/main")
			}
			ctx := cmd.Context()
			change, err := ci.Find(ctx, ".", base)
			if err != nil {
				return err
			}
			if _, err := os.Lstat(folder); err == nil {
				return fmt.Errorf("%s exists; name a new folder with --out", folder)
			}
			remove, err := ensureData(&config, "readback-ci-data-")
			if err != nil {
				return err
			}
			defer remove()
			allowRepositories(&config, change.Top)
			return serve(ctx, config, slog.LevelWarn, func(s *server.Server) error {
				result, err := change.Check(ctx, client.API{URL: s.URL, Token: s.AdminToken}, readback.Versions(versions))
				if err != nil {
					return err
				}
				fmt.Print(result.Summary)
				if folder == "" {
					folder, err = os.MkdirTemp("", "readback-ci-")
				} else {
					err = os.MkdirAll(folder, 0o700)
				}
				if err == nil {
					err = result.Save(folder)
				}
				if err != nil {
					return err
				}
				warn("saved %s, %s and %s in %s", ci.SummaryFile, ci.PackFile, ci.KeyFile, folder)
				return exitWith(result.Run.Verdict)
			})
		},
	}
	cmd.Flags().StringVar(&base, "base", "", "the branch or commit that the change is for")
	cmd.Flags().StringVarP(&folder, "out", "o", "", "a new folder for the summary, the pack and its key (default: a temporary one)")
	cmd.Flags().Var(&versions, "version", "what did the work, such as model=m-2")
	serverFlags(cmd, &config, server.Config{Listen: anyPort, NATSListen: anyPort})
	return cmd
}
