package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/contract"
)

type openingFlags struct {
	readback.Opening
	params pairs
}

func (f *openingFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Key, "key", "", "names this piece of work; the same key gives the same run (default: a new one)")
	flags.Lookup("key").Annotations = map[string][]string{perRun: {}}
	flags.Var(&f.params, "param", "one of the contract's params")
	flags.Var((*pairs)(&f.Versions), "version", "what does the work, such as model=m-2")
	flags.StringVar(&f.TraceID, "trace-id", "", "join this trace's spans to the run")
	flags.StringVar((*string)(&f.Parent), "parent", "", "the run of which this is a stage")
	flags.StringVar(&f.Agent, "agent", "", "the name of the token that may claim (default: the opener)")
	flags.BoolVar(&f.Negative, "negative", false, "test the contract on work that was not done; admins only")
}

// opening types the params as the server's contract declares them.
func (f *openingFlags) opening(c readback.Contract) (o readback.Opening, err error) {
	o = f.Opening
	o.Contract = c.Name
	if o.Key == "" {
		o.Key = uuid.NewString()
	}
	o.Params, err = contract.FromText(c.Params, f.params)
	return o, err
}

func (f *openingFlags) open(ctx context.Context, s session, name string) (readback.Run, error) {
	c, err := s.contractNamed(ctx, name)
	if err != nil {
		return readback.Run{}, err
	}
	opening, err := f.opening(c)
	if err != nil {
		return readback.Run{}, err
	}
	return s.Open(ctx, opening)
}

// alters reports whether the flags ask for something that an opening lacks. They may repeat it, as variables do.
func (f *openingFlags) alters(o readback.Opening) bool {
	differs := func(given, has string) bool { return given != "" && given != has }
	return len(f.params) > 0 || f.Negative && !o.Negative || f.Versions != nil && !maps.Equal(f.Versions, o.Versions) ||
		differs(f.Key, o.Key) || differs(f.TraceID, o.TraceID) || differs(f.Agent, o.Agent) || differs(string(f.Parent), string(o.Parent))
}

type claimFlags struct {
	status string
	output pairs
	// attempt is only for a claim that a server keeps.
	attempt int
}

func (f *claimFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.status, "status", string(readback.StatusDone), "what the agent says: done, failed or unknown")
	cmd.Flags().Var(&f.output, "output", "a field of the claim's output")
}

func (f *claimFlags) request(types map[string]string) (request readback.ClaimRequest, err error) {
	request.Status = readback.Status(f.status)
	request.Output, err = contract.FromText(types, f.output)
	return request, err
}

// contractNamed gives what the server knows of a contract. For an unknown one it gives only the name, for the server to refuse.
func (s session) contractNamed(ctx context.Context, name string) (readback.Contract, error) {
	all, err := client.Get[rpc.ContractList](ctx, s.API, "/v1/contracts")
	if i := slices.IndexFunc(all.Contracts, func(c readback.Contract) bool { return c.Name == name }); i >= 0 {
		return all.Contracts[i], nil
	}
	return readback.Contract{Name: name}, err
}

func openCommand() *cobra.Command {
	var flags openingFlags
	cmd := calling(&cobra.Command{
		Use: "open CONTRACT", Short: "Open a run before the work, and print its id", Args: arguments(1, 1),
		Example: "  run=$(readback open refund --key ticket-881 --param order=A-17 --param cents=1200)",
	}, func(ctx context.Context, s session, args []string) error {
		run, err := flags.open(ctx, s, args[0])
		if err != nil {
			return err
		}
		return show(s.output, run, func(w io.Writer, r readback.Run) { fmt.Fprintln(w, r.ID) })
	})
	flags.register(cmd)
	return cmd
}

func claimCommand() *cobra.Command {
	var opening openingFlags
	var claim claimFlags
	var wait time.Duration
	cmd := calling(&cobra.Command{
		Use: "claim [RUN]", Short: "Say how a run ended", Args: arguments(0, 1),
		Example: "  readback claim $run --wait\n  readback claim --contract refund --key ticket-881 --param order=A-17 --param cents=1200 --wait=30s",
	}, func(ctx context.Context, s session, args []string) error {
		request, err := buildClaim(ctx, s, args, &opening, &claim)
		if err != nil {
			return err
		}
		run, err := s.Claim(ctx, request, wait)
		if err != nil {
			return err
		}
		return showOutcome(s, run, wait)
	})
	claim.register(cmd)
	cmd.Flags().IntVar(&claim.attempt, "attempt", 0, "which attempt this is; give it to send a claim again without using up another (default: the run's next)")
	cmd.Flags().Lookup("attempt").Annotations = map[string][]string{perRun: {}}
	cmd.Flags().StringVar(&opening.Contract, "contract", "", "in place of RUN, open a run of this contract with the claim")
	opening.register(cmd)
	waitFlag(cmd, &wait)
	return cmd
}

func waitFlag(cmd *cobra.Command, wait *time.Duration) {
	cmd.Flags().DurationVar(wait, "wait", 0, "wait for the verdict, and exit with it")
	cmd.Flags().Lookup("wait").NoOptDefVal = "24h"
}

func buildClaim(ctx context.Context, s session, args []string, opening *openingFlags, claim *claimFlags) (request readback.ClaimRequest, err error) {
	name := opening.Contract
	if (len(args) == 1) == (name != "") {
		return request, errors.New("name the run to claim, or else open one with --contract and --param")
	}
	request = readback.ClaimRequest{Status: readback.Status(claim.status), OutputText: claim.output, Attempt: claim.attempt}
	if name != "" {
		c, err := s.contractNamed(ctx, name)
		if err != nil {
			return request, err
		}
		request.Opening, err = opening.opening(c)
		return request, err
	}
	run, err := s.Run(ctx, runID(args[0]), 0)
	if err != nil {
		return request, err
	}
	if opening.alters(run.Opening) {
		return request, fmt.Errorf("run %s was frozen when it opened; leave out the flags that open a run, such as --param and --version", run.ID)
	}
	request.Run, request.Attempt = run.ID, cmp.Or(claim.attempt, run.NextAttempt())
	return request, nil
}
