// Package demo has sample agents act on the sample world, and shows what Readback finds.
// The agents use the SDK over NATS like any others, and no verdict is arranged.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/remote"
	"github.com/readback/readback/internal/report"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/world"
)

// Shorter than a contract's defaults, so that nobody is kept waiting.
const (
	settle = 500 * time.Millisecond
	within = 2 * time.Second
)

// Getenv is the environment with the sample world's secrets on top.
func Getenv(name string) string { return cmp.Or(world.Getenv(name), os.Getenv(name)) }

// Demo is a sample world beside a server.
type Demo struct {
	WorldURL string

	world    *world.World
	site     *httptest.Server
	payments *world.Client
	server   *server.Server
	admin    remote.Client
	// suffix keeps keys and token names apart from those of an earlier demo in the same folder.
	suffix string
}

// Start serves the sample world, and gives the server its contract.
func Start(ctx context.Context, s *server.Server) (*Demo, error) {
	d := &Demo{world: world.New(), server: s, admin: remote.Client{URL: s.URL, Token: s.AdminToken}}
	if err := d.checkFolder(ctx); err != nil {
		return nil, err
	}
	d.site = httptest.NewServer(d.world)
	d.WorldURL, d.payments = d.site.URL, world.NewClient(d.site.URL)
	if _, err := d.admin.Apply(ctx, world.RefundContract(d.WorldURL, settle, within)); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// checkFolder keeps the demo from replacing somebody's own contract with its sample.
func (d *Demo) checkFolder(ctx context.Context) error {
	tokens, err := remote.Get[readback.TokenList](ctx, d.admin, "/v1/tokens")
	if err != nil {
		return err
	}
	contracts, err := remote.Get[readback.ContractList](ctx, d.admin, "/v1/contracts")
	if err != nil {
		return err
	}
	for _, t := range tokens.Tokens {
		if t.Name == agents[0].name {
			d.suffix = "-" + strings.ToLower(rand.Text()[:4])
			return nil
		}
	}
	if len(contracts.Contracts) > 0 {
		return fmt.Errorf("%s holds contracts that are not the demo's; leave out --data, or name another folder", d.server.Dir)
	}
	return nil
}

// Close stops the sample world.
func (d *Demo) Close() {
	d.payments.Close()
	d.site.Close()
}

// Play runs each agent and prints its verdict. It returns the last run that was a false done.
func (d *Demo) Play(ctx context.Context, out io.Writer) (caught readback.RunID, _ error) {
	fmt.Fprintf(out, "Each of %d agents is asked to refund an order, and each will say \"done\".\n", len(agents))
	fmt.Fprintln(out, "Readback reads the payment service itself, and signs what it finds.")
	for i, a := range agents {
		fmt.Fprintf(out, "\n%d. %s\n   ", i+1, a.story)
		id, err := d.run(ctx, a, world.NewRequest(fmt.Sprintf("order-%d%s", 1001+i, d.suffix), 4200))
		if err != nil {
			return "", fmt.Errorf("the sample agent %s: %w", a.name, err)
		}
		run, err := d.admin.Run(ctx, id, 0)
		if err != nil {
			return "", err
		}
		report.Verdict(out, run)
		fmt.Fprintln(out, "   run", id)
		if run.FalseDone() {
			caught = id
		}
	}
	return caught, nil
}
