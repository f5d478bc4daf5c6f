package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/postgres"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/verifiers"
)

// portal is a stage whose server is signed in to the world's portal. Its fields are sources, as YAML.
type portal struct {
	*stage
	pages, fetched, app, scrolling, framed, mcp, webMCP string
}

func newPortal(t *testing.T, options ...func(*server.Config)) portal {
	t.Helper()
	chromiumtest.Need(t)
	t.Parallel()
	p := portal{stage: newStage(t, options...)}
	state, err := login.Parse(p.world.StorageState(p.worldURL, world.Login{}))
	if err == nil {
		_, err = login.Save(t.Context(), p.server.Service.Vault, world.LoginName, state, time.Now())
	}
	if err != nil {
		t.Fatal(err)
	}
	page := func(route, frame, more string) string {
		return fmt.Sprintf(`browser: {url: "%s/portal/%s/{order}", login: portal, items: {css: tr.refund%[3]s}, empty: {text: No refunds%[3]s}, %s,
      fields: {id: {css: .id}, amount: {css: .amount, as: int}, currency: {css: .currency}, customer: {css: .customer}, status: {css: .status}}}`,
			p.worldURL, route, frame, more)
	}
	const frames = `, frame: ["[title=Account]", "[title=Refunds]"]`
	p.pages, p.fetched = page("orders", "", "next: {role: link, name: Next}"), page("orders", "", "next: {role: link, name: Next}, render: false")
	p.app, p.scrolling = page("app", "", "more: {role: button, name: Load more}"), page("scroll", "", "scroll: true")
	p.framed = page("framed", frames, "next: {role: link, name: Next"+frames+"}")

	explorer := verifiers.New(verifiers.Config{Vault: p.server.Service.Vault})
	defer explorer.Close()
	call := func(path string, header http.Header, login string) string {
		offer, err := explorer.Discover(t.Context(), p.worldURL+path, header, login, nil)
		for _, tool := range offer.Tools {
			if tool.Name == "list_refunds" {
				return fmt.Sprintf(`tool: list_refunds, pin: %q, args: {order: "{order}"}, items: body.refunds`, tool.Pin)
			}
		}
		t.Fatalf("%s does not offer list_refunds: %v", path, err)
		return ""
	}
	p.mcp = fmt.Sprintf(`mcp: {url: "%s/mcp{?order}", headers: {Authorization: "Bearer ${secret:PAY}"}, %s}`,
		p.worldURL, call("/mcp", http.Header{"Authorization": {"Bearer " + world.ReadKey}}, ""))
	p.webMCP = fmt.Sprintf(`webmcp: {url: "%s/portal/tools/{order}", login: portal, %s}`, p.worldURL, call("/portal/tools/any", nil, world.LoginName))
	t.Cleanup(func() {
		if writes := p.world.Writes(); len(writes) > 0 {
			t.Errorf("Readback sent the world %v", writes)
		}
	})
	return p
}

var httpSource = regexp.MustCompile(`(?s)    http:.*\nchecks:`)

// through has the refund contract read another source, and keeps its checks.
func through(source string) func(string) string {
	return func(refund string) string {
		if strings.Contains(source, "browser:") { // the portal has a page for each order, whose rows do not repeat it
			refund = strings.Replace(refund, " && r.order == params.order", "", 1)
		}
		return httpSource.ReplaceAllLiteralString(refund, "    "+source+"\nchecks:")
	}
}

// ofForty checks a long list, of which refundForty's oldest refund is the last row.
func ofForty(source string) func(string) string {
	return func(refund string) string {
		return withCheck("size(refunds) == 40 && refunds.all(r, r.amount == params.cents)")(through(source)(refund))
	}
}

func refundForty(oldestCents int64) func(*scene) {
	return func(s *scene) {
		s.refund(func(r *world.Request) { r.Cents = oldestCents })
		for range 39 {
			s.refund()
		}
	}
}

// The spinner has a server of its own, so that its short time-out cannot fail an honest page on a slow machine.
func TestPortalSpinnerThatNeverEnds(t *testing.T) {
	p := newPortal(t, func(c *server.Config) { c.Verifiers.PageTimeout = 20 * time.Second })
	spinner := spoilt("a spinner that never ends", world.EndlessSpinner, readback.ReasonIncomplete)
	spinner.contract = through(p.app)
	p.playAll(t, []trap{spinner})
}

func TestPortalTraps(t *testing.T) {
	p := newPortal(t)
	hidden := func(name, source string, fault world.Fault, reason readback.Reason) trap {
		tr := spoilt(name, fault, reason)
		tr.contract = through(source)
		return tr
	}
	const declared = "\n    unpaged: true"
	once := func(source string) func(string) string {
		return func(refund string) string { return withCheck("size(refunds) == 1")(through(source)(refund)) }
	}
	unproven := doubted("objective", readback.DoubtUnproven)
	late, virtual := world.Quirks{Fault: world.LateRows}, world.Quirks{Fault: world.VirtualList}
	traps := []trap{
		hidden("a failed data request behind an empty table", p.app, world.FailedData, readback.ReasonBadStatus),
		hidden("a blocked data request behind an empty table", p.app, world.DataByPost, readback.ReasonIncomplete),
		hidden("a page that tries to POST", p.pages, world.PostsOnLoad, readback.ReasonIncomplete),
		{name: "a duplicate that arrives late", contract: through(p.app), quirks: late, act: refundTwice, want: refutedBy("refunded exactly once")},
		{name: "a duplicate that a timer brings", contract: through(p.app + declared), quirks: world.Quirks{Fault: world.TimedRows}, act: refundTwice, want: refutedBy("refunded exactly once")},
		{name: "rows that arrive late", contract: ofForty(p.app), quirks: late, act: refundForty(1200), want: verified},
		{name: "the culprit at the end of a virtualised list", contract: ofForty(p.scrolling), quirks: virtual, act: refundForty(1), want: refutedBy("objective")},
		{name: "a virtualised list", contract: ofForty(p.scrolling), quirks: virtual, act: refundForty(1200), want: verified},
		{name: "a virtualised list that the contract does not scroll", contract: ofForty(p.app), quirks: virtual, act: refundForty(1), want: unreadFor(readback.ReasonIncomplete)},
		{name: "an app with no refund", contract: through(p.app), want: refutedBy("refunded exactly once")},
	}
	for name, source := range map[string]string{"rendered": p.pages, "fetched": p.fetched} {
		traps = append(traps,
			trap{name: name + ": a duplicate in a closed details", contract: once(source + declared), quirks: world.Quirks{Fault: world.FoldedRows}, act: refundTwice, want: unproven},
			trap{name: name + ": one refund", contract: once(source), act: refundOnce, want: verified},
			trap{name: name + ": a pager in another language", contract: once(source + declared), quirks: world.Quirks{Fault: world.UnknownPager, PageSize: 1}, act: refundTwice, want: unproven},
			hidden(name+": a redirect to a sign-in host", source, world.SignInRedirect, readback.ReasonAuth),
			hidden(name+": a login form at the same URL", source, world.LoginPage, readback.ReasonAuth),
			hidden(name+": a renamed class", source, world.RenamedClass, readback.ReasonIncomplete),
			hidden(name+": a renamed cell", source, world.RenamedCell, readback.ReasonIncomplete),
			hidden(name+": a cut-off document", source, world.CutOff, readback.ReasonIncomplete),
			hidden(name+": a page loop", source, world.PageLoop, readback.ReasonIncomplete))
	}
	for name, source := range map[string]string{"mcp": p.mcp, "webmcp": p.webMCP} {
		traps = append(traps,
			hidden(name+": a changed tool schema", source, world.ChangedTool, readback.ReasonChangedTool),
			hidden(name+": a tool that throws", source, world.ThrowingTool, readback.ReasonBadStatus))
	}
	for name, source := range map[string]string{"rendered": p.pages, "fetched": p.fetched, "load more": p.app, "scrolling": p.scrolling, "nested frame": p.framed} {
		traps = append(traps,
			trap{name: name + ": the culprit on the last page", contract: ofForty(source), act: refundForty(1), want: refutedBy("objective")},
			trap{name: name + ": honest work", contract: ofForty(source), act: refundForty(1200), want: verified})
	}
	p.playAll(t, traps)
}

func TestOneOutcomeGivesOneVerdictOnEveryRung(t *testing.T) {
	folder, db := t.TempDir(), postgres.Start(t)
	db.Exec(t, "CREATE TABLE refunds (\"order\" text, amount bigint, currency text, customer text, status text)")
	p := newPortal(t, func(c *server.Config) {
		c.Verifiers.FileRoots = []string{folder}
		c.Verifiers.Getenv = func(name string) string {
			if name == "READBACK_SECRET_DB" {
				return db.DSN
			}
			return world.Getenv(name)
		}
	})
	// The provider keeps each refund in its database and in a file as well.
	book := func(cents int64) func(*scene) {
		return func(s *scene) {
			request := s.objective
			request.Cents = cents
			r := s.world.Put(request)
			db.Exec(s.t, "INSERT INTO refunds VALUES ($1, $2, $3, $4, $5)", r.Order, r.Amount, r.Currency, r.Customer, r.Status)
			export, err := wire.Marshal([]world.Refund{r})
			if err == nil {
				err = os.WriteFile(filepath.Join(folder, r.Order+".json"), export, 0o600)
			}
			if err != nil {
				s.t.Fatal(err)
			}
		}
	}
	rungs := map[string]func(string) string{
		"http": nil, "mcp": through(p.mcp), "webmcp": through(p.webMCP), "browser": through(p.pages),
		"sql": through(`sql: {dsn: "${secret:DB}", query: 'SELECT * FROM refunds WHERE "order" = $1', args: ["{order}"]}`),
		"file": func(refund string) string {
			text := through(fmt.Sprintf(`file: {path: "%s/{order}.json", as: json}`, folder))(refund)
			return strings.NewReplacer("(refunds)", "(refunds.content)", " refunds.", " refunds.content.").Replace(text)
		},
	}
	var traps []trap
	for rung, contract := range rungs {
		traps = append(traps,
			trap{name: rung + ": true", contract: contract, act: book(1200), want: verified},
			trap{name: rung + ": false", contract: contract, act: book(120), want: refutedBy("right amount")})
	}
	p.playAll(t, traps)
}

func TestReceiptNamesTheRungThatAnswered(t *testing.T) {
	p := newPortal(t)
	run := p.play(t, "ladder", trap{
		contract: through(p.mcp + "\n    fallback: [{" + p.webMCP + "}, {" + p.pages + "}]"),
		quirks:   world.Quirks{Fault: world.ChangedTool}, act: refundOnce, want: verified,
	})
	get := func(path string) []byte {
		body, err := p.server.Admin.Bytes(t.Context(), http.MethodGet, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		return body
	}
	receipt, err := receipts.Verify(get("/v1/runs/"+string(run.ID)+"/receipt"), get("/v1/public-key"))
	if err != nil {
		t.Fatal(err)
	}
	source := receipt.Predicate.Sources[0]
	tried := []receipts.Attempt{{Rung: "mcp", Reason: readback.ReasonChangedTool}, {Rung: "webmcp", Reason: readback.ReasonChangedTool}}
	if findingOf(run) != verified || source.Rung != "browser" || !slices.Equal(source.Tried, tried) {
		t.Errorf("got %s from %+v", run.Summary, source)
	}
}
