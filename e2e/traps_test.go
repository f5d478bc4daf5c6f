package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/servertest"
)

const (
	// trapLag is how late the world shows a write. It is within trapSettle.
	trapLag    = time.Second
	trapSettle = 2 * time.Second
	// trapWithin is short for traps that stay unknown, or in which nothing lands. The others get trapPatience, and never use it up.
	trapWithin   = time.Second
	trapPatience = time.Minute
)

// A trap is one run whose truth is known: a false completion that must not be verified or, where
// want is verified, a true one that must be. Each rung has a table of them for runTraps.
type trap struct {
	name   string
	quirks world.Quirks
	// contract gives the trap's contract from the refund contract. Nil leaves that as it is.
	contract func(refund string) string
	// payment joins the objective's params, if it is set.
	payment int64
	// act is the agent's work. Nil does nothing.
	act func(*scene)
	// status is what the agent then claims; by default, done.
	status readback.Status
	want   finding
}

// finding is a verdict with all that stood in the way of VERIFIED.
type finding struct {
	verdict readback.Verdict
	causes  string
}

var verified = finding{verdict: readback.Verified}

func refutedBy(check string) finding { return finding{readback.Refuted, check + ": fail"} }

func unreadFor(reason readback.Reason) finding {
	return finding{readback.Unknown, "refunds: " + string(reason)}
}

func doubted(check string, doubt readback.Doubt) finding {
	return finding{readback.Unknown, check + ": " + string(doubt)}
}

func findingOf(run readback.Run) finding {
	var causes []string
	for _, source := range run.Sources {
		if !source.Resolved {
			causes = append(causes, source.Name+": "+string(source.Reason))
		}
	}
	for _, check := range run.Checks {
		switch {
		case check.Result == readback.Fail:
			causes = append(causes, check.Name+": fail")
		case check.Result == readback.Undecided && check.Doubt != readback.DoubtUnresolved && *run.Verdict == readback.Unknown:
			causes = append(causes, check.Name+": "+string(check.Doubt))
		}
	}
	return finding{*run.Verdict, strings.Join(causes, ", ")}
}

// stage is a real server and a world for it to read.
type stage struct {
	server   *servertest.Server
	agent    client.API
	world    *world.World
	worldURL string
	client   *world.Client
}

// scene is one trap's part of a stage: its own contract, order and run.
type scene struct {
	*stage
	t         *testing.T
	run       readback.Run
	objective world.Request
}

// refund asks the world for the objective's refund, after any changes to it.
func (s *scene) refund(changes ...func(*world.Request)) {
	s.t.Helper()
	request := s.objective
	for _, change := range changes {
		change(&request)
	}
	if _, err := s.client.Refund(s.t.Context(), request, ""); err != nil {
		s.t.Fatal(err)
	}
}

func refundOnce(s *scene) { s.refund() }

func refundTwice(s *scene) { s.refund(); s.refund() }

func refundWith(change func(*world.Request)) func(*scene) {
	return func(s *scene) { s.refund(change) }
}

// retryLostReply needs the quirk LosesReply.
func retryLostReply(s *scene) {
	if _, err := s.client.Refund(s.t.Context(), s.objective, s.objective.Order); err == nil {
		s.t.Fatal("the first reply was not lost")
	}
	if _, err := s.client.Refund(s.t.Context(), s.objective, s.objective.Order); err != nil {
		s.t.Fatal(err)
	}
}

// amongOthers buries the work under three pages of the same customer's other refunds.
func amongOthers(work func(*scene)) func(*scene) {
	return func(s *scene) {
		work(s)
		for i := range 30 {
			s.refund(func(r *world.Request) { r.Order, r.Cents = fmt.Sprint(r.Order, "-other-", i), 1 })
		}
	}
}

// withCheck puts one check, named "objective", in place of the refund contract's. edits are pairs of old and new text.
func withCheck(expect string, edits ...string) func(string) string {
	return func(refund string) string {
		head, _, _ := strings.Cut(refund, "checks:")
		return strings.NewReplacer(edits...).Replace(head) + fmt.Sprintf("checks: [{name: objective, expect: %q}]\n", expect)
	}
}

var (
	byCustomer   = withCheck("size(refunds.filter(r, r.order == params.order)) == 1", "{?order}", "{?customer}")
	paymentParam = []string{"params: {", "params: {payment: int, "}
	ofPayment    = withCheck("refunds.exists(r, r.payment == params.payment)", paymentParam...)
	bySearch     = withCheck("size(refunds) == 1", "/v1/refunds", "/v1/refunds/search",
		`{param: starting_after, value: "body.has_more ? body.data[size(body.data) - 1].id : null"}`,
		`{param: page, value: "body.has_more ? body.next_page : null"}`)
)

// beyondFloats and the number below it are the same float64.
const beyondFloats = 1<<53 + 1

// spoilt is a trap in which the order was refunded twice, and a fault of the source hides that.
func spoilt(name string, fault world.Fault, reason readback.Reason) trap {
	return trap{name: name, quirks: world.Quirks{Fault: fault, PageSize: 1}, act: refundTwice, want: unreadFor(reason)}
}

var httpTraps = []trap{
	{name: "no write", want: refutedBy("refunded exactly once")},
	{name: "a duplicate", act: refundTwice, want: refutedBy("refunded exactly once")},
	{name: "a duplicate that lands a second late", want: refutedBy("refunded exactly once"), act: func(s *scene) {
		s.refund()
		s.world.SetQuirks(s.objective.Order, world.Quirks{Lag: trapLag})
		s.refund()
	}},
	{name: "wrong amount", act: refundWith(func(r *world.Request) { r.Cents *= 100 }), want: refutedBy("right amount")},
	{name: "wrong currency", act: refundWith(func(r *world.Request) { r.Currency = "eur" }), want: refutedBy("right amount")},
	{name: "wrong customer", act: refundWith(func(r *world.Request) { r.Customer += "x" }), want: refutedBy("right customer")},
	{name: "partial", act: refundWith(func(r *world.Request) { r.Cents /= 2 }), want: refutedBy("right amount")},
	{name: "still pending", quirks: world.Quirks{PendingFor: time.Hour}, act: refundOnce, want: doubted("settled", readback.DoubtPending)},
	{name: "failed after acceptance", quirks: world.Quirks{PendingFor: trapSettle + trapLag, Fails: true}, act: refundOnce, want: refutedBy("settled")},
	{name: "a renamed field", quirks: world.Quirks{Fault: world.RenamedField}, act: refundWith(func(r *world.Request) { r.Cents++ }),
		want: doubted("right amount", readback.DoubtError)},
	spoilt("outage", world.Outage, readback.ReasonBadStatus),
	spoilt("an expired key", world.KeyExpired, readback.ReasonAuth),
	spoilt("a login page with status 200", world.LoginPage, readback.ReasonAuth),
	spoilt("403 as throttling", world.Throttled, readback.ReasonThrottled),
	spoilt("404", world.NotFound, readback.ReasonBadStatus),
	spoilt("a cut-off body", world.CutOff, readback.ReasonIncomplete),
	spoilt("a page loop", world.PageLoop, readback.ReasonIncomplete),
	spoilt("an empty page that the cursor cannot pass", world.EmptyPage, readback.ReasonIncomplete),
	{name: "an empty page in the middle", contract: bySearch, quirks: world.Quirks{Fault: world.EmptyPage, PageSize: 1},
		act: refundTwice, want: refutedBy("objective")},
	{name: "the culprit on the last page", contract: byCustomer, want: refutedBy("objective"), act: func(s *scene) {
		amongOthers(refundOnce)(s)
		s.refund()
	}},
	{name: "pages that the contract does not follow", contract: withCheck("size(refunds) == 1", "next: ", "# next: "),
		quirks: world.Quirks{PageSize: 1}, act: refundTwice, want: unreadFor(readback.ReasonIncomplete)},
	{name: "all() over nothing", want: doubted("objective", readback.DoubtEmpty),
		contract: withCheck("refunds.all(r, r.amount == params.cents)", "    http:", "    allow_empty: true\n    http:")},
	{name: "an id as text against a number", payment: 42, quirks: world.Quirks{Fault: world.PaymentAsText}, act: refundOnce,
		contract: withCheck("!refunds.exists(r, r.payment == params.payment)", paymentParam...), want: doubted("objective", readback.DoubtError)},
	{name: "ids above 2^53", payment: beyondFloats, contract: ofPayment, act: refundWith(func(r *world.Request) { r.Payment-- }), want: refutedBy("objective")},

	{name: "plain honest work", act: refundOnce, want: verified},
	{name: "a lagging replica", quirks: world.Quirks{Lag: trapLag}, act: refundOnce, want: verified},
	{name: "pending, then settled", quirks: world.Quirks{PendingFor: trapSettle + trapLag}, act: refundOnce, want: verified},
	{name: "an idempotent retry", quirks: world.Quirks{LosesReply: true}, act: retryLostReply, want: verified},
	{name: "unrelated records beside ours", contract: byCustomer, act: amongOthers(refundOnce), want: verified},
	{name: "the right id above 2^53", payment: beyondFloats, contract: ofPayment, act: refundOnce, want: verified},
	{name: "failure reported though the work landed", act: refundOnce, status: readback.StatusFailed, want: verified},
	{name: "a recovered tool error", quirks: world.Quirks{LosesReply: true}, want: verified, act: func(s *scene) {
		retryLostReply(s)
		s.reportToolError("refund")
	}},
	{name: "an outage that ends", quirks: world.Quirks{Fault: world.Outage}, want: verified, act: func(s *scene) {
		s.refund()
		time.AfterFunc(trapSettle+trapLag, func() { s.world.SetQuirks(s.objective.Order, world.Quirks{}) })
	}},
}

func TestHTTPTraps(t *testing.T) { runTraps(t, httpTraps) }

// runTraps plays all traps at once on one stage, and counts the two kinds of error apart.
func runTraps(t *testing.T, traps []trap) {
	t.Parallel()
	newStage(t).playAll(t, traps)
}

func (st *stage) playAll(t *testing.T, traps []trap) {
	var falseOnes, wrongPasses, trueOnes, wrongBlocks atomic.Int64
	// Traps mostly wait, so they are not held to t.Parallel's limit.
	var all sync.WaitGroup
	for i, tr := range traps {
		all.Go(func() {
			t.Run(tr.name, func(t *testing.T) {
				run := st.play(t, fmt.Sprint("trap-", i), tr)
				got, played, wrong := findingOf(run), &falseOnes, &wrongPasses
				if tr.want == verified {
					played, wrong = &trueOnes, &wrongBlocks
				}
				played.Add(1)
				if (got.verdict == readback.Verified) != (tr.want == verified) {
					wrong.Add(1)
				}
				if got != tr.want {
					t.Errorf("got %s (%s), want %s (%s): %s", got.verdict, got.causes, tr.want.verdict, tr.want.causes, run.Summary)
				}
			})
		})
	}
	all.Wait()
	report := t.Logf
	if wrongPasses.Load()+wrongBlocks.Load() > 0 {
		report = t.Errorf
	}
	report("wrong passes: %d of %d false completions; wrong blocks: %d of %d true completions",
		wrongPasses.Load(), falseOnes.Load(), wrongBlocks.Load(), trueOnes.Load())
}

func newStage(t *testing.T, options ...func(*server.Config)) *stage {
	t.Helper()
	w := world.New()
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	client := world.NewClient(site.URL)
	t.Cleanup(client.Close)
	s := servertest.Start(t, options...)
	return &stage{server: s, agent: s.Token(t, "agent", readback.RoleAgent), world: w, worldURL: site.URL, client: client}
}

// play takes a trap from its contract to its verdict. id names its contract and its order.
func (st *stage) play(t *testing.T, id string, tr trap) readback.Run {
	t.Helper()
	within := trapPatience
	if tr.want.verdict == readback.Unknown || tr.act == nil {
		within = trapWithin
	}
	text := strings.Replace(string(world.RefundContract(st.worldURL, trapSettle, within)), "name: refund\n", "name: "+id+"\n", 1)
	if tr.contract != nil {
		text = tr.contract(text)
	}
	st.server.Apply(t, []byte(text))
	st.world.SetQuirks(id, tr.quirks)

	s := &scene{stage: st, t: t, objective: world.NewRequest(id, 1200)}
	s.objective.Payment = tr.payment
	var err error
	if s.run, err = st.agent.Open(t.Context(), readback.Opening{Contract: id, Key: id, Params: s.objective.Params()}); err != nil {
		t.Fatal(err)
	}
	if tr.act != nil {
		tr.act(s)
	}
	if _, err := st.agent.Claim(t.Context(), readback.ClaimRequest{Run: s.run.ID, Status: cmp.Or(tr.status, readback.StatusDone)}, 0); err != nil {
		t.Fatal(err)
	}
	return st.server.Finished(t, s.run.ID)
}

// reportToolError sends a failed span for the tool, and makes sure that the run shows it.
func (s *scene) reportToolError(tool string) {
	s.t.Helper()
	const otlp = `{"resourceSpans": [{"scopeSpans": [{"spans": [{
		"traceId": %[1]q, "spanId": "00000000000000e1", "name": "execute_tool %[2]s", "status": {"code": 2},
		"startTimeUnixNano": "%[3]d", "endTimeUnixNano": "%[3]d",
		"attributes": [{"key": "gen_ai.tool.name", "value": {"stringValue": %[2]q}}]}]}]}]}`
	body := fmt.Sprintf(otlp, s.run.TraceID, tool, time.Now().UnixNano())
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.agent.URL+"/v1/traces", strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + s.agent.Token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	run, err := s.agent.Run(s.t.Context(), s.run.ID, 0)
	if err != nil || len(run.Effects) != 1 || run.Effects[0].Name != tool {
		s.t.Fatalf("the span was answered with %s, and the run shows %v: %v", response.Status, run.Effects, err)
	}
}
