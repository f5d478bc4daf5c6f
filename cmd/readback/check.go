package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/verifiers"
)

// shownByCheck is how much of each source's value a trial prints. --json prints it all.
const shownByCheck = 2000

func checkCommand() *cobra.Command {
	var out output
	var config verifiers.Config
	var params pairs
	var claim claimFlags
	var folder string
	facts := contract.Facts{}
	cmd := &cobra.Command{
		Use: "check CONTRACT", Short: "Try a contract file against the real sources, with no server", Args: arguments(1, 1),
		Long:    "Try a contract file against the real sources, with no server.\nIt reads once, without waiting, and stores and signs nothing.",
		Example: "  readback check refund.yaml --param order=A-17 --param cents=1200",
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
			facts.OpenedAt = time.Now().UTC()
			if c.ReadsAtOpening() {
				facts.Before = verifier.ReadBefore(cmd.Context(), c, facts)
			}
			facts.Claim = &readback.Claim{Status: request.Status, Output: request.Output, At: time.Now().UTC()}
			judgement := c.Judge(facts, verifier.Read(cmd.Context(), c, facts))
			saved, err := saveAttachments(folder, judgement.Sources)
			if err != nil {
				return err
			}
			err = show(out, judgement, func(w io.Writer, j readback.Judgement) {
				run := readback.Run{Verdict: &j.Verdict, Checks: j.Checks, Sources: j.Sources}
				if run.Summary = say.Finding(&run); j.Change != nil {
					run.Summary += " " + say.Change(j.Change)
				}
				terminal.Verdict(w, run)
				terminal.Sources(w, "Read", j.Sources, shownByCheck)
				terminal.Change(w, j.Change)
				terminal.Checks(w, j.Checks)
				terminal.Grounds(w, say.SourceGrounds(j.Sources))
				terminal.Notes(w, append(saved, hints(c, j.Sources, folder)...))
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
