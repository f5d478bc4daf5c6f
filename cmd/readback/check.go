package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/verifiers"
)

func checkCommand() *cobra.Command {
	var out output
	var config verifiers.Config
	var params pairs
	var claim claimFlags
	var folder string
	var pause bool
	var notes []string
	facts := contract.Facts{}
	cmd := &cobra.Command{
		Use: "check CONTRACT [-- COMMAND...]", Short: "Try a contract file against the real sources, with no server", Args: oneThenCommand,
		Long: `Try a contract file against the real sources, with no server.
It reads once, without waiting, and stores and signs nothing. It shows the first rows of each source; --json has them all.

A contract that uses before or diff needs the task done between two readings: give a COMMAND that does it, or --pause.`,
		Example: "  readback check refund.yaml --param order=A-17 --param cents=1200\n  readback check refund.yaml --param order=A-18 --param cents=500 -- ./refund.sh A-18 500",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := readContract(args[0], config.Addresses)
			if err != nil {
				return err
			}
			if c.Schedule != nil && len(params) == 0 {
				facts.Params = c.Schedule.Params
			} else if facts.Params, err = c.ParamsFromText(params); err != nil {
				return fmt.Errorf("%w (give each with --param name=value)", err)
			}
			request, err := claim.request(c.OutputTypes())
			if err != nil {
				return err
			}
			if err := ingest.CheckStatus(request.Status); err != nil {
				return err
			}
			if err := c.CheckOutput(request.Status, request.Output); err != nil {
				return fmt.Errorf("%w (give each with --output name=value)", err)
			}
			verifier := verifiers.New(config)
			defer verifier.Close()
			var task func() error
			if pause || len(args) > 1 {
				task = func() error { return doTask(cmd.Context(), args[1:], params) }
			} else if c.ReadsAtOpening() && c.Schedule == nil {
				notes = append(notes, "The contract compares two readings, and nothing was done between them. Add --pause to do the task there.")
			}
			judgement, err := verifier.Try(cmd.Context(), c, facts, readback.Claim{Status: request.Status, Output: request.Output}, task)
			if err != nil {
				return err
			}
			saved, err := saveAttachments(folder, judgement.Sources)
			if err != nil {
				return err
			}
			err = show(out, judgement, func(w io.Writer, j readback.Judgement) {
				run := readback.Run{Verdict: &j.Verdict, Cause: j.Cause, Checks: j.Checks, Sources: j.Sources}
				if run.Summary = say.Finding(&run); j.Change != nil {
					run.Summary += " " + say.Change(j.Change)
				}
				terminal.Verdict(w, run)
				terminal.Tried(w, c, j.Sources)
				terminal.Change(w, j.Change)
				terminal.Checks(w, j.Checks)
				terminal.Grounds(w, say.SourceGrounds(j.Sources))
				terminal.Notes(w, slices.Concat(notes, saved, hints(c, j.Sources, folder)))
			})
			if err != nil {
				return err
			}
			return exitWith(&judgement.Verdict)
		},
	}
	cmd.Flags().Var(&params, "param", "one of the contract's params")
	cmd.Flags().StringVar(&facts.Key, "key", "check", "what checks see as run.key")
	cmd.Flags().StringVar(&folder, "save", "", "a folder in which to save screenshots and other attachments")
	cmd.Flags().BoolVar(&pause, "pause", false, "wait for Enter between the reading at opening and the deciding one")
	claim.register(cmd)
	verifierFlags(cmd, &config)
	out.register(cmd)
	return cmd
}

// saveAttachments says where it put each one. With no folder it saves nothing.
func saveAttachments(folder string, sources []readback.Evidence) (notes []string, err error) {
	if folder == "" {
		return nil, nil
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	for _, e := range sources {
		for _, a := range e.Attachments {
			path := filepath.Join(folder, e.Name+"-"+a.Name)
			if err := os.WriteFile(path, a.Data, 0o600); err != nil {
				return nil, err
			}
			notes = append(notes, "Saved "+path)
		}
	}
	if notes == nil {
		notes = []string{"Nothing was saved, as no source gave an attachment."}
	}
	return notes, nil
}

func hints(c *contract.Contract, sources []readback.Evidence, folder string) (notes []string) {
	for _, name := range c.UnusedParams() {
		notes = append(notes, fmt.Sprintf("No source or check reads the param %s, so any value of it gives the same verdict.", name))
	}
	if folder == "" && slices.ContainsFunc(sources, func(e readback.Evidence) bool { return len(e.Attachments) > 0 }) {
		notes = append(notes, "Add --save FOLDER to see the attachments.")
	}
	return notes
}
