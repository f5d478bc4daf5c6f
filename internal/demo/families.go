package demo

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
)

const (
	// budget is wide, so that a family can earn PROMOTE in seconds.
	budget = 0.05
	// familyWithin lets a slow machine finish its reads. No run waits it out.
	familyWithin = 30 * time.Second
	atOnce       = 32
)

// A family is one agent's record at refunding orders. Only its work is scripted; the decision is the ledger's.
type family struct {
	name, story string
	runs        int
	// slipEvery says which of its refunds are a cent short. Zero means none.
	slipEvery int
}

var families = []family{
	{name: "veteran", story: "refunds 130 orders, all correctly", runs: 130},
	{name: "newcomer", story: "is just as good, but has refunded only 40", runs: 40},
	{name: "careless", story: "refunds 40, and every third is a cent short", runs: 40, slipEvery: 3},
}

// Decide has each family build up a record, and prints what that has earned.
func (d *Demo) Decide(ctx context.Context, out io.Writer) error {
	fmt.Fprintf(out, "\nWhich agents may work unwatched? Three families are registered with an error budget of %g%%.\n", 100*budget)
	fmt.Fprintln(out, "Each works, and then its contract is tested on falsified replays.")
	standings := make([]readback.Standing, len(families))
	group, ctx := errgroup.WithContext(ctx)
	for i, f := range families {
		group.Go(func() (err error) {
			if standings[i], err = d.earn(ctx, f); err != nil {
				return fmt.Errorf("the sample family %s: %w", f.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, s := range standings {
		fmt.Fprintf(out, "\n%s %s.\n", s.Contract, families[i].story)
		fmt.Fprintf(out, "   %s  %d of %d runs failed, and %d of %d negatives got through. The error rate is between %.1f%% and %.1f%%.\n",
			s.Decision, s.Failures, s.Runs, s.FalseAccepts, s.Progress.Negatives, 100*s.Lower, 100*s.Upper)
		for _, m := range s.Missing {
			fmt.Fprintln(out, "   missing:", m.Text)
		}
	}
	return nil
}

// earn registers a family, does its runs, calibrates its contract, and reads its standing.
func (d *Demo) earn(ctx context.Context, f family) (none readback.Standing, _ error) {
	name := f.name + d.suffix
	versions := readback.Versions{"agent": f.name}
	rename := strings.NewReplacer("name: refund\n", "name: "+name+"\n", "family: payments.refund\n", "family: "+name+"\n")
	if _, err := d.admin.Apply(ctx, []byte(rename.Replace(string(world.RefundContract(d.WorldURL, settle, familyWithin))))); err != nil {
		return none, err
	}
	if _, err := client.Post[any](ctx, d.admin, "/v1/registrations", rpc.RegistrationRequest{Contract: name, Versions: versions, Budget: budget}); err != nil {
		return none, err
	}
	rb, err := d.connect(ctx, f.name)
	if err != nil {
		return none, err
	}
	defer rb.Close()
	runs, working := errgroup.WithContext(ctx)
	runs.SetLimit(atOnce)
	for n := 1; n <= f.runs; n++ {
		runs.Go(func() error {
			request := world.NewRequest(fmt.Sprintf("order-%s-%d", name, n), int64(1000+n))
			ctx, run, err := rb.Open(working, client.Opening{Contract: name, Key: request.Order, Params: request.Params(), Versions: versions})
			if err != nil {
				return err
			}
			if f.slipEvery > 0 && n%f.slipEvery == 0 {
				request.Cents--
			}
			refund, err := d.payments.Refund(ctx, request, request.Order)
			if err != nil {
				return err
			}
			return finish(ctx, run, refund.ID)
		})
	}
	if err := runs.Wait(); err != nil {
		return none, err
	}
	if _, err := client.Post[rpc.Calibration](ctx, d.admin, "/v1/contracts/"+name+"/calibrate", nil); err != nil {
		return none, err
	}
	standing, err := client.Get[readback.Family](ctx, d.admin, "/v1/families/"+name)
	if err != nil {
		return none, err
	}
	return standing.Registrations[0], nil
}
