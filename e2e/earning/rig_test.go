// Package earning tries, through the real server, to get PROMOTE without earning it, and then to earn it.
package earning

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts/audit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// enough clean runs promote at a budget of 5%.
const enough = 77

var m1 = readback.Versions{"model": "m1"}

// A shop is a server, a payment provider, and the tokens of two agents.
type shop struct {
	*servertest.Server
	world        *world.World
	url          string
	bot, staging client.API
}

func newShop(t *testing.T) shop {
	s := shop{Server: servertest.Start(t), world: world.New()}
	site := httptest.NewServer(s.world)
	t.Cleanup(site.Close)
	s.url, s.bot, s.staging = site.URL, s.Token(t, "bot", readback.RoleAgent), s.Token(t, "staging", readback.RoleAgent)
	return s
}

func (s shop) key(t *testing.T) []byte {
	key, err := s.Admin.Bytes(t.Context(), http.MethodGet, "/v1/public-key", nil)
	must.OK(t, err)
	return key
}

// audit fails the test unless the log's receipts give its decisions, and the counts that the server shows.
func (s shop) audit(t *testing.T) {
	t.Helper()
	list, err := client.Get[rpc.FamilyList](t.Context(), s.Admin, "/v1/families")
	must.OK(t, err)
	report, err := audit.Audit{Key: s.key(t)}.CheckServer(t.Context(), s.Admin)
	must.OK(t, err)
	shown := map[string]readback.Standing{}
	for _, f := range list.Families {
		for _, standing := range f.Registrations {
			if r := standing.Registration; r != nil {
				shown[fmt.Sprint(f.Name, "/", r.Number)] = standing
			}
		}
	}
	for _, got := range report.Standings {
		want := shown[fmt.Sprint(got.Family, "/", got.Number)]
		if got.Decision != want.Decision || got.Due != "" || got.Runs != want.Runs || got.Failures != want.Failures || got.Unknown != want.Unknown {
			t.Errorf("the audit gives %+v, and the server %s with %+v", got, want.Decision, want.Counts)
		}
	}
}

// A desk is one family with the refund contract.
type desk struct {
	shop
	t    *testing.T
	name string
}

// desk applies the contract with some replacements in its text, and registers m1 on the default terms.
func (s shop) desk(t *testing.T, settle time.Duration, oldNew ...string) desk {
	d := desk{s, t, strings.ReplaceAll(t.Name(), "/", ".")}
	oldNew = append(oldNew, "name: refund\n", "name: "+d.name+"\n", "payments.refund", d.name)
	s.Apply(t, []byte(strings.NewReplacer(oldNew...).Replace(string(world.RefundContract(s.url, settle, 0)))))
	d.register(rpc.RegistrationRequest{})
	return d
}

func (d desk) register(req rpc.RegistrationRequest) readback.Registration {
	d.t.Helper()
	req.Contract, req.Budget = d.name, 0.05
	if req.Versions == nil {
		req.Versions = m1
	}
	s, err := client.Post[readback.Standing](d.t.Context(), d.Admin, "/v1/registrations", req)
	must.OK(d.t, err)
	return *s.Registration
}

// A job is an order to refund.
type job struct {
	readback.Opening
	refund world.Request
}

func (d desk) job(batch string, i int) job {
	refund := world.NewRequest(fmt.Sprint(d.name, "-", batch, i), int64(1000+i))
	return job{readback.Opening{Contract: d.name, Key: refund.Order, Params: refund.Params(), Versions: m1}, refund}
}

// each works on n new orders, side by side.
func (d desk) each(batch string, n int, work func(job) error) {
	d.t.Helper()
	var all errgroup.Group
	for i := range n {
		all.Go(func() error { return work(d.job(batch, i)) })
	}
	must.OK(d.t, all.Wait())
}

func (d desk) claim(by client.API, claim readback.ClaimRequest, want readback.Verdict) error {
	if claim.Status == "" {
		claim.Status = readback.StatusDone
	}
	run, err := by.Claim(d.t.Context(), claim, servertest.Patience)
	if err == nil && (run.Verdict == nil || *run.Verdict != want) {
		err = fmt.Errorf("run %s: want %s; got %s", run.Key, want, run.Summary)
	}
	return err
}

// do opens a run, acts and says done.
func (d desk) do(by client.API, j job, want readback.Verdict, act func(readback.Run) error) error {
	run, err := by.Open(d.t.Context(), j.Opening)
	if err == nil {
		err = act(run)
	}
	if err != nil {
		return err
	}
	return d.claim(by, readback.ClaimRequest{Run: run.ID}, want)
}

func (d desk) refunds(refund world.Request) func(readback.Run) error {
	return func(readback.Run) error { d.world.Put(refund); return nil }
}

func (d desk) honest(j job) error { return d.do(d.bot, j, readback.Verified, d.refunds(j.refund)) }

func (d desk) short(by client.API) func(job) error {
	return func(j job) error {
		j.refund.Cents--
		return d.do(by, j, readback.Refuted, d.refunds(j.refund))
	}
}

func (d desk) standing() readback.Standing {
	d.t.Helper()
	family, err := client.Get[readback.Family](d.t.Context(), d.Admin, "/v1/families/"+d.name)
	must.OK(d.t, err)
	return family.Matching("", m1)[0]
}

func (d desk) await(what string, holds func(readback.Standing) bool) (s readback.Standing) {
	d.t.Helper()
	for saw := range must.Poll(d.t, what) {
		if s = d.standing(); holds(s) {
			break
		}
		saw(s)
	}
	return s
}

// earn does honest work, and nothing else, until it is promoted.
func (d desk) earn(runs int) readback.Standing {
	d.t.Helper()
	d.each("honest", runs, d.honest)
	return d.await("PROMOTE", func(s readback.Standing) bool { return s.Decision == readback.Promote })
}

// calibrated gives the contract its negatives by honest work under other versions, so that only the runs stand before PROMOTE.
func (d desk) calibrated() desk {
	d.t.Helper()
	d.each("other", 45, func(j job) error { j.Versions = nil; return d.honest(j) })
	d.await("300 negatives", func(s readback.Standing) bool { return s.Progress.Negatives >= 300 })
	return d
}

func (d desk) want(decision readback.Decision) readback.Standing {
	d.t.Helper()
	s := d.standing()
	if s.Decision != decision {
		d.t.Fatalf("want %s; got %+v", decision, s)
	}
	for _, step := range s.Steps() {
		if step.How == "" || !strings.HasPrefix(step.Command, "readback ") {
			d.t.Errorf("nothing says how to get %+v", step)
		}
	}
	return s
}

// callModel sends the span of a model's call.
func (d desk) callModel(by client.API, traceID, model string) error {
	body := fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"%016x","name":"chat",
		"startTimeUnixNano":"%d","endTimeUnixNano":"%[3]d","attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},
		{"key":"gen_ai.request.model","value":{"stringValue":%q}}]}]}]}]}`, traceID, len(model), time.Now().UnixNano(), model)
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodPost, d.URL+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + by.Token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the span was answered with %s", response.Status)
	}
	return nil
}
