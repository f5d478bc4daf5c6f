package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/atomicfile"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/audit"
)

func checkpointCommand() *cobra.Command {
	return calling(&cobra.Command{Use: "checkpoint", Short: "Print the log's signed size and root, to keep for an audit", Args: arguments(0, 0)},
		func(ctx context.Context, s session, _ []string) error {
			if !s.json {
				return s.download(ctx, "/v1/log/checkpoint")
			}
			return errors.New("a checkpoint is signed text and has no JSON form; leave out --json")
		})
}

func rotateCommand() *cobra.Command {
	return calling(&cobra.Command{Use: "rotate", Short: "Change the signing key, with a record that the old and the new key both sign", Args: arguments(0, 0)},
		func(ctx context.Context, s session, _ []string) error {
			rotation, err := client.Post[receipts.Rotation](ctx, s.API, "/v1/log/rotations", nil)
			if err != nil {
				return err
			}
			return show(s.output, rotation, func(w io.Writer, r receipts.Rotation) {
				fmt.Fprintf(w, "Leaf %d hands over to a new key; `readback key` prints it. Whoever holds an earlier key can follow the change.\n", r.Leaf)
			})
		})
}

func logCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", Short: "Copy the log of receipts, registrations and decisions"}
	cmd.AddCommand(calling(&cobra.Command{Use: "export [FILE]", Short: "Write the whole log, for an offline audit", Args: arguments(0, 1)},
		func(ctx context.Context, s session, args []string) error {
			if len(args) == 0 || args[0] == "-" {
				line := besideOutput("leaves exported")
				defer line.End()
				return audit.Export(ctx, s.API, s, line.Show)
			}
			file, err := atomicfile.Create(args[0], 0o600)
			if err != nil {
				return err
			}
			return errors.Join(exportLogTo(ctx, s.API, file), file.Cleanup())
		}))
	return cmd
}

func exportLogTo(ctx context.Context, server client.API, file atomicfile.File) error {
	line := progress.OnTerminal(os.Stderr, "leaves exported")
	defer line.End()
	if err := audit.Export(ctx, server, file, line.Show); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func auditCommand() *cobra.Command {
	var out output
	var server target
	var keyPath, earlierPath, savePath string
	cmd := &cobra.Command{
		Use: "audit [EXPORT] --key KEY", Short: "Check the whole log, and work out its decisions again", Args: arguments(0, 1),
		Long: "Check the whole log, and work out its decisions again.\nIt reads the server's log, or offline a file from `readback log export`. It exits 1 if the log fails.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if keyPath == "" {
				return errors.New("give --key, a public key of this log that you trust; `readback key` prints the current one")
			}
			var a audit.Audit
			if a.Key, err = readFile(keyPath, maxSignedFile); err != nil {
				return err
			}
			if earlierPath != "" {
				if a.Earlier, err = readFile(earlierPath, maxSignedFile); err != nil {
					return err
				}
			}
			found, err := auditLog(cmd.Context(), a, server, args)
			if errors.Is(err, audit.ErrFailed) {
				return showFailedAudit(out, err)
			}
			if err == nil && savePath != "" {
				err = atomicfile.Write(savePath, []byte(found.Signed), 0o644)
			}
			if err != nil {
				return err
			}
			return show(out, found, terminal.Audit)
		},
	}
	cmd.Flags().StringVar(&keyPath, "key", "", "the public key to trust, as PEM: any that the log has had")
	cmd.Flags().StringVar(&earlierPath, "checkpoint", "", "a checkpoint kept earlier, which the log must still begin with")
	cmd.Flags().StringVar(&savePath, "save", "", "where to keep the new checkpoint, if the log passes")
	server.register(cmd)
	out.register(cmd)
	return cmd
}

func auditLog(ctx context.Context, a audit.Audit, server target, args []string) (audit.Report, error) {
	line := progress.OnTerminal(os.Stderr, "leaves checked")
	defer line.End()
	a.Progress = line.Show
	if len(args) == 0 {
		remote, err := server.connect()
		if err != nil {
			return audit.Report{}, err
		}
		return a.CheckServer(ctx, remote)
	}
	if args[0] == "-" {
		return a.Check(ctx, os.Stdin)
	}
	file, err := os.Open(args[0])
	if err != nil {
		return audit.Report{}, err
	}
	defer file.Close()
	return a.Check(ctx, file)
}

func showFailedAudit(out output, cause error) error {
	type failure struct {
		Cause string `json:"failed"`
	}
	if err := show(out, failure{cause.Error()}, func(w io.Writer, f failure) { fmt.Fprintln(w, "FAILED ", say.Plain(f.Cause)) }); err != nil {
		return err
	}
	return exitRefuted
}
