package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// A provingGround is a server with registered contracts over one world.
type provingGround struct {
	*servertest.Server
	t     *testing.T
	world *world.World
	site  *httptest.Server
}

func newProvingGround(t *testing.T) provingGround {
	g := provingGround{Server: servertest.Start(t), t: t, world: world.New()}
	g.site = httptest.NewServer(g.world)
	t.Cleanup(g.site.Close)
	return g
}

// enrol registers the refund contract under a name, with one check in place of its own if expect is given.
func (g provingGround) enrol(name, expect string) {
	g.t.Helper()
	text := strings.NewReplacer("name: refund\n", "name: "+name+"\n", "payments.refund", name).Replace(string(world.RefundContract(g.site.URL, 0, 0)))
	if expect != "" {
		head, _, _ := strings.Cut(text, "checks:")
		_, tail, _ := strings.Cut(text, "forbid:")
		text = head + fmt.Sprintf("checks: [{name: c, expect: %q}]\n", expect) + "forbid:" + tail
	}
	g.Apply(g.t, []byte(text))
	terms := fmt.Appendf(nil, `{"contract": %q, "versions": {"model": "m"}, "budget": 0.5, "gates": {"scheduled_runs": 0, "negatives": 20, "labels": 0}}`, name)
	if _, err := g.Admin.Bytes(g.t.Context(), http.MethodPost, "/v1/registrations", terms); err != nil {
		g.t.Fatal(err)
	}
}

// play makes n runs at once. Each is for a refund of its own, unless prepare changes its opening.
func (g provingGround) play(contract, batch string, n int, want readback.Verdict, prepare func(*readback.Opening), act func(readback.Run, world.Request) error) {
	g.t.Helper()
	var group errgroup.Group
	for i := range n {
		group.Go(func() error {
			objective := world.NewRequest(fmt.Sprint(contract, batch, i), 500)
			objective.Customer = "regular"
			opening := readback.Opening{Contract: contract, Key: objective.Order, Params: objective.Params(), Versions: readback.Versions{"model": "m"}}
			prepare(&opening)
			run, err := g.Admin.Open(g.t.Context(), opening)
			if err != nil {
				return err
			}
			if err := act(run, objective); err != nil {
				return err
			}
			run, err = g.Admin.Claim(g.t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, servertest.Patience)
			if err == nil && (run.Verdict == nil || *run.Verdict != want) {
				err = fmt.Errorf("%s: %s; want %s", run.Key, run.Summary, want)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		g.t.Fatal(err)
	}
}

func (g provingGround) pay(_ readback.Run, objective world.Request) error {
	g.world.Put(objective)
	return nil
}

func (g provingGround) idle(readback.Run, world.Request) error { return nil }

// work goes one run at a time, so that each borrows the same evidence whenever it is replayed.
func (g provingGround) work(contract string) {
	for i := range 30 {
		g.play(contract, fmt.Sprint("work", i, "-"), 1, readback.Verified, func(*readback.Opening) {}, g.pay)
	}
}

func (g provingGround) calibrate(contract string) rpc.Calibration {
	g.t.Helper()
	c, err := client.Post[rpc.Calibration](g.t.Context(), g.Admin, "/v1/contracts/"+contract+"/calibrate", nil)
	if err != nil {
		g.t.Fatal(err)
	}
	return c
}

func (g provingGround) decision(family string) string {
	g.t.Helper()
	f, err := client.Get[struct {
		Registrations []struct {
			Decision string `json:"decision"`
		} `json:"registrations"`
	}](g.t.Context(), g.Admin, "/v1/families/"+family)
	if err != nil {
		g.t.Fatal(err)
	}
	return f.Registrations[0].Decision
}

func (g provingGround) awaitPromotion(family string) {
	g.t.Helper()
	must.Eventually(g.t, family+" is promoted", func() bool { return g.decision(family) == "PROMOTE" })
}

func asNegative(o *readback.Opening) { o.Negative = true }

func TestCalibrationExposesAWeakContract(t *testing.T) {
	g := newProvingGround(t)
	g.enrol("weak", "size(refunds) > 0")
	g.enrol("strong", "")
	g.work("weak")
	g.work("strong")

	weak, strong := g.calibrate("weak"), g.calibrate("strong")
	if weak.Negatives != 209 || weak.Accepted != 179 || len(weak.GotThrough) != 179 {
		t.Errorf("the weak contract accepted %d of %d: %+v", weak.Accepted, weak.Negatives, weak.Kinds)
	}
	if !slices.ContainsFunc(weak.GotThrough, func(f rpc.FalseAccept) bool { return f.Change == "refunds: altered amount from 500 to 499" }) {
		t.Errorf("the short refund is not shown in %+v", weak.GotThrough)
	}
	// Of each run's eight replays, "never refunded" is a copy of "before". The first run has no earlier one.
	if strong.Negatives != 30*7-1 || strong.Accepted != 0 || strong.Kinds[0].Caught != 30 {
		t.Errorf("the strong contract accepted %d of %d: %+v", strong.Accepted, strong.Negatives, strong.Kinds)
	}
	g.awaitPromotion("strong")
	if d := g.decision("weak"); d != "HOLD" {
		t.Errorf("the weak contract is on %s", d)
	}

	g.Restart(t)
	if again := g.calibrate("weak"); again.Added != 0 || again.Negatives != weak.Negatives || again.Accepted != weak.Accepted {
		t.Errorf("calibrating again added %d, for %d accepted of %d", again.Added, again.Accepted, again.Negatives)
	}
	_, err := g.Token(t, "ada", readback.RoleReviewer).Bytes(t.Context(), http.MethodPost, "/v1/contracts/weak/calibrate", nil)
	if p, ok := errors.AsType[*readback.Problem](err); !ok || p.Status != http.StatusForbidden {
		t.Errorf("a reviewer's calibration gave %v", err)
	}
}

func TestOnlyDistinctDefiniteLiveNegativesCount(t *testing.T) {
	g := newProvingGround(t)
	g.enrol("pay", "")

	g.play("pay", "copy", 40, readback.Refuted, func(o *readback.Opening) {
		o.Negative, o.Params = true, world.NewRequest("one", 500).Params()
	}, g.idle)
	g.play("pay", "span", 40, readback.Refuted, asNegative, func(run readback.Run, objective world.Request) error {
		g.world.Put(objective)
		return servertest.SendToolSpan(g.Admin.URL, g.Admin.Token, run.TraceID, "charge")
	})

	g.world.SetExpired(world.ReadKey, true)
	g.play("pay", "outage", 40, readback.Unknown, asNegative, g.idle)
	g.world.SetExpired(world.ReadKey, false)

	if c := g.calibrate("pay"); c.Negatives != 1 {
		t.Errorf("copies, spans and an outage gave %d negatives", c.Negatives)
	}
	g.play("pay", "real", 40, readback.Refuted, asNegative, g.idle)
	g.play("pay", "fooled", 1, readback.Verified, asNegative, g.pay)
	if c := g.calibrate("pay"); c.Runs != 0 || c.Negatives != 42 || c.Accepted != 1 {
		t.Errorf("replayed %d runs, after %d live negatives of which %d were accepted", c.Runs, c.Negatives, c.Accepted)
	}
}

func TestCalibrationReplaysEvidenceTooLargeForTheRecord(t *testing.T) {
	g := newProvingGround(t)
	g.enrol("large", "size(refunds) == 1")
	g.play("large", "work", 1, readback.Verified, func(*readback.Opening) {}, func(run readback.Run, objective world.Request) error {
		objective.Customer = strings.Repeat("x", 40<<10)
		return g.pay(run, objective)
	})
	if c := g.calibrate("large"); c.Negatives != 6 || c.Accepted != 4 {
		t.Errorf("accepted %d of %d: %+v", c.Accepted, c.Negatives, c.Kinds)
	}
}
