package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/report"
	"github.com/readback/readback/verifiers"
)

// shownByCheck is how much of each source's value a trial prints. --json prints it all.
const shownByCheck = 2000

func checkCommand() *cobra.Command {
	var out output
	var config verifiers.Config
	var params pairs
	var claim claimFlags
	facts := contract.Facts{}
	cmd := &cobra.Command{
		Use: "check CONTRACT", Short: "Try a contract file against the real sources, with no server", Args: arguments(1, 1),
		Long:    "Try a contract file against the real sources, with no server.\nIt reads once, at once, and stores and signs nothing.",
		Example: "  readback check refund.yaml --param order=A-17 --param cents=1200",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := readContract(args[0])
			if err != nil {
				return err
			}
			if facts.Params, err = c.ParamsFromText(params); err != nil {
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
			err = show(out, judgement, func(w io.Writer, j readback.Judgement) {
				run := readback.Run{Verdict: &j.Verdict, Checks: j.Checks, Sources: j.Sources}
				run.Summary = run.Finding()
				report.Verdict(w, run)
				report.Sources(w, "Read", j.Sources, shownByCheck)
				report.Checks(w, j.Checks)
			})
			if err != nil {
				return err
			}
			return exitWith(&judgement.Verdict)
		},
	}
	cmd.Flags().Var(&params, "param", "one of the contract's params")
	cmd.Flags().StringVar(&facts.Key, "key", "check", "what checks see as run.key")
	claim.register(cmd)
	verifierFlags(cmd, &config)
	out.register(cmd)
	return cmd
}
