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
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/server"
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
	admin    client.API
	// suffix keeps keys and token names apart from those of an earlier demo in the same folder.
	suffix string
}

// Start serves the sample world, and gives the server its contract.
func Start(ctx context.Context, s *server.Server) (*Demo, error) {
	d := &Demo{world: world.New(), server: s, admin: client.API{URL: s.URL, Token: s.AdminToken}}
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
	tokens, err := client.Get[rpc.TokenList](ctx, d.admin, "/v1/tokens")
	if err != nil {
		return err
	}
	contracts, err := client.Get[rpc.ContractList](ctx, d.admin, "/v1/contracts")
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
// browser is Chromium's executable, or "" to look for it.
func (d *Demo) Play(ctx context.Context, out io.Writer, browser string) (caught readback.RunID, _ error) {
	fmt.Fprintln(out, "Each agent is asked to refund an order, and each will say \"done\".")
	fmt.Fprintln(out, "Readback reads the payment service itself, and signs what it finds.")
	for i, a := range agents {
		run, err := d.show(ctx, out, i+1, a, "refund")
		if err != nil {
			return "", err
		}
		if run.FalseDone() {
			caught = run.ID
		}
	}
	if _, missing := chromium.Find(browser); missing != nil {
		fmt.Fprintf(out, "\nReadback also reads portals that have no API. To see that, run the demo again once this is put right:\n   %v\n", missing)
		return caught, nil
	}
	if err := d.preparePortal(ctx); err != nil {
		return "", err
	}
	_, err := d.show(ctx, out, len(agents)+1, portalAgent, portalContract)
	return caught, err
}

func (d *Demo) show(ctx context.Context, out io.Writer, number int, a agent, contract string) (readback.Run, error) {
	fmt.Fprintf(out, "\n%d. %s\n   ", number, a.story)
	id, err := d.run(ctx, a, contract, world.NewRequest(fmt.Sprintf("order-%d%s", 1000+number, d.suffix), 4200))
	if err != nil {
		return readback.Run{}, fmt.Errorf("the sample agent %s: %w", a.name, err)
	}
	run, err := d.admin.Run(ctx, id, 0)
	if err == nil {
		terminal.Verdict(out, run)
		fmt.Fprintln(out, "   run", id)
	}
	return run, err
}

// portalContract also names the demo's login, which keeps it apart from any of the user's own.
const portalContract = "sample-portal"

func (d *Demo) preparePortal(ctx context.Context) error {
	state, err := login.Parse(d.world.StorageState(d.WorldURL, world.Login{}))
	if err != nil {
		return err
	}
	if _, err := login.Save(ctx, d.server.Service.Vault, portalContract, state, time.Now()); err != nil {
		return err
	}
	rename := strings.NewReplacer("name: refund\n", "name: "+portalContract+"\n", "login: "+world.LoginName, "login: "+portalContract)
	_, err = d.admin.Apply(ctx, []byte(rename.Replace(string(world.PortalContract(d.WorldURL, settle, within)))))
	return err
}
