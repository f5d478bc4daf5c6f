package dashboards_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts"
)

func model(name string) readback.Versions { return readback.Versions{"model": name} }

// boardRows finds a family's rows on the board.
func boardRows(page *pagetest.Page, family string) playwright.Locator {
	return page.Locator(fmt.Sprintf("tr.standing:has(th > a:text-is(%q))", family))
}

func textsOf(page *pagetest.Page, found playwright.Locator) []string {
	texts, err := found.AllInnerTexts()
	page.Must(err)
	return texts
}

func wantWords(t *testing.T, page *pagetest.Page, in playwright.Locator, words ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(strings.Join(textsOf(page, in), " ")), " ")
	for _, want := range words {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q in: %s", page.URL(), want, text)
		}
	}
}

func wantShelf(t *testing.T, page *pagetest.Page, shelf, family string) {
	t.Helper()
	if got := textsOf(page, page.Locator(shelf+" a")); !slices.Contains(got, family) {
		t.Errorf("%s has %q, and not %s", shelf, got, family)
	}
}

const coveredMarks = `() => {
	const marks = [...document.querySelectorAll("figure a")].map(a => [a.querySelector("title").textContent, a.getBoundingClientRect()]);
	return marks.flatMap(([title, a], i) => marks.slice(i + 1)
		.filter(([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
		.map(([other]) => title + " covers " + other)).join("\n");
}`

func wantMarksApart(t *testing.T, page *pagetest.Page) {
	t.Helper()
	for _, width := range []int{390, 1440} {
		page.Must(page.SetViewportSize(width, 900))
		if covered, err := page.Evaluate(coveredMarks); err != nil || covered != "" {
			t.Errorf("at %d pixels: %v %v", width, covered, err)
		}
	}
}

func TestTheBoardNeverLooksBetterThanTheFacts(t *testing.T) {
	t.Parallel()
	var config server.Config
	s := servertest.Start(t, func(c *server.Config) { config = *c })
	agent, lead := s.Token(t, "agent", readback.RoleAgent), s.Token(t, "lead", readback.RoleReviewer)
	jobsOf := func(t *testing.T, family string) servertest.Jobs {
		return servertest.NewJobs(t, s.Admin, agent, family)
	}

	t.Run("one DEMOTE among six promoted versions comes first", func(t *testing.T) {
		jobs := jobsOf(t, "six")
		for i := range 7 {
			jobs.Promote(model(fmt.Sprint("m", i)))
		}
		jobs.Work(model("m3"), 40, servertest.Wrong)
		page := pagetest.Open(t, lead, "/")
		wantWords(t, page, boardRows(page, "six").First(), "model=m3", "DEMOTE", "70 runs", "40 refuted")
		wantWords(t, page, boardRows(page, "six").Last(), "2 more at PROMOTE")
		wantWords(t, page, page.Locator(".shelf").First(), "Needs a person 1 six")
		page.Click(page.Locator("#demoted a"))
		wantWords(t, page, page.Locator("#standing"), "DEMOTE", "model=m3")
		page.Sees("model=m3 is shown to be worse than", "--replaces 4")
		page.Audit("family-six")
		page.Click(page.Link("Registration 1"))
		page.Sees("Nothing is missing", "Another version needs a person")
		page.Go("/registrations")
		wantWords(t, page, page.Locator("tbody tr").First(), "six no. 4", "DEMOTE")
	})

	t.Run("the causes of a DEMOTE stay in the history, and every record can be had", func(t *testing.T) {
		jobs := jobsOf(t, "long")
		jobs.Work(model("other"), 2, servertest.Wrong)
		jobs.Promote(model("m"))
		jobs.Work(model("m"), 100, servertest.Done)
		// One at a time, so that each change of decision is signed at its own run.
		failures := 0
		for decision := readback.Promote; decision != readback.Demote; failures++ {
			jobs.Work(model("m"), 1, servertest.Wrong)
			decision = jobs.Standing(model("m")).Decision
		}
		jobs.Work(model("m"), 70-failures, servertest.Wrong)
		history, err := client.Get[rpc.History](t.Context(), lead, "/v1/families/long/registrations/1")
		if err != nil || len(history.BadRuns) != 70 {
			t.Fatalf("%d bad runs: %v", len(history.BadRuns), err)
		}
		page := pagetest.Open(t, lead, "/families/long")
		for _, cause := range history.BadRuns[70-failures:] {
			wantWords(t, page, page.Locator("#history"), string(cause.Run))
		}
		page.Sees("not listed here")
		if marks, err := page.Locator("figure a:has(.decision)").Count(); err != nil || marks != len(history.Decisions) || marks < 2 {
			t.Errorf("%d decisions have %d marks: %v", len(history.Decisions), marks, err)
		}
		wantMarksApart(t, page)
		page.Audit("family-long")

		page.Click(page.Link("See every refuted run"))
		if text := page.Text(); !strings.Contains(text, "model=m") || strings.Contains(text, "model=other") {
			t.Errorf("the list does not keep to the version:\n%s", text)
		}

		key, err := lead.Bytes(t.Context(), http.MethodGet, "/v1/public-key", nil)
		page.Must(err)
		for link, want := range map[string]string{"The newest decision": "to DEMOTE", "The registration": "Budget 30%"} {
			page.Go("/families/long")
			page.Click(page.Link(link))
			wantWords(t, page, page.Locator("main"), want, "Signature Holds.", "Log Holds.", "now stands at DEMOTE")
			page.Audit("signed")
			download, err := page.ExpectDownload(func() error { return page.Link("Download").Click() })
			page.Must(err)
			path, err := download.Path()
			page.Must(err)
			bundle, err := os.ReadFile(path)
			page.Must(err)
			if _, _, err = receipts.VerifyDecision(bundle, key); link == "The registration" {
				_, _, err = receipts.VerifyRegistration(bundle, key)
			}
			page.Must(err)
		}
	})

	t.Run("an open run is counted and linked", func(t *testing.T) {
		jobs := jobsOf(t, "open")
		jobs.Promote(model("m"))
		open := jobs.Open(model("m"))
		jobs.Work(model("m"), 40, servertest.Wrong)
		page := pagetest.Open(t, lead, "/")
		wantWords(t, page, boardRows(page, "open"), "DEMOTE", "71 runs", "40 refuted, 1 unfinished, 30 verified")
		page.Click(boardRows(page, "open").GetByText("open run 31"))
		page.Must(page.WaitForURL("**/runs/" + string(open.ID)))
		page.Go("/families/open")
		wantWords(t, page, page.Locator("main"), "Runs 71 (40 refuted, 1 unfinished, 30 verified)", "40 finished runs wait behind open run 31, which is due in")
		history := textsOf(page, page.Locator("#history tbody tr"))
		if i := slices.IndexFunc(history, func(row string) bool { return strings.Contains(row, "to DEMOTE") }); i < 0 || !strings.Contains(strings.Join(history[i:], ""), "REFUTED") {
			t.Errorf("the DEMOTE does not follow its causes in %q", history)
		}
		wantMarksApart(t, page)
		page.Audit("family-open")
	})

	t.Run("runs that do not count are shown", func(t *testing.T) {
		jobs := jobsOf(t, "uncounted")
		jobs.Promote(model("m"))
		staging := jobs
		staging.Agent = s.Token(t, "staging", readback.RoleAgent)
		staging.Work(model("m"), 5, servertest.Wrong)
		page := pagetest.Open(t, lead, "/")
		wantWords(t, page, boardRows(page, "uncounted"), "PROMOTE", "5 by other agents, 5 refuted")
		jobs.Boast(model("m"), 20)
		page.Go("/")
		wantShelf(t, page, "#demoted", "uncounted")
		wantWords(t, page, boardRows(page, "uncounted"), "HOLD", "other runs are failing", "20 not counted, 20 refuted")
		page.Go("/families/uncounted")
		wantWords(t, page, page.Locator("main"), "20, 20 refuted, 20 false done. They withhold PROMOTE", "Agents agent", "staging: 5 runs (5 refuted)")
		page.Audit("family-withheld")
	})

	t.Run("an edit leaves the board, the page and the gate agreed", func(t *testing.T) {
		jobs := jobsOf(t, "edited")
		jobs.Register(model("m"))
		jobs.Work(model("m"), 20, servertest.Wrong)
		jobs.Apply("renamed")
		jobs.Want(model("m"), readback.Demote)
		page := pagetest.Open(t, lead, "/")
		wantShelf(t, page, "#demoted", "edited")
		wantWords(t, page, boardRows(page, "edited"), "DEMOTE", "The contract has been edited since")
		page.Sees("readback register edited --version model=m --budget 30%")
		page.Go("/families/edited")
		wantWords(t, page, page.Locator("#standing"), "DEMOTE")
		page.Sees("readback register edited --version model=m --budget 30%")

		jobs.Work(model("m"), 1, servertest.Done)
		jobs.Want(model("m"), readback.Hold)
		page.Go("/")
		wantShelf(t, page, "#held", "edited")
		page.Go("/families/edited")
		wantWords(t, page, page.Locator("#standing"), "HOLD")
	})

	t.Run("versions with no registration are described and compared", func(t *testing.T) {
		jobs := jobsOf(t, "described")
		page := pagetest.Open(t, lead, "/families/described")
		page.Sees("readback register described --budget 5%")
		jobs.Work(model("bad"), 3, servertest.Wrong)
		jobs.Work(model("good"), 3, servertest.Done)
		page.Go("/families/described")
		page.Sees("No version is shown to be worse than another")
		jobs.Work(model("bad"), 12, servertest.Wrong)
		jobs.Work(model("bad"), 5, servertest.Done)
		jobs.Work(model("good"), 27, servertest.Done)
		page.Go("/")
		wantWords(t, page, boardRows(page, "described").First(), "model=bad", "% to 9", "descriptive", "false done 75%")
		wantWords(t, page, boardRows(page, "described").Locator(".bad"), "false done 75%")
		page.Click(boardRows(page, "described").Last().Locator("th > a"))
		wantWords(t, page, page.Locator("#standing"), "model=good", "between 0% and", "descriptive")
		page.Sees("model=bad is shown to be worse than model=good", "readback register described --version model=good --budget 5%")
		page.Audit("family-unregistered")
	})

	t.Run("the refuted runs of unregistered versions are theirs alone", func(t *testing.T) {
		jobs := jobsOf(t, "overlapping")
		tuples := []readback.Versions{nil, model("m"), {"model": "m", "prompt": "a"}, {"model": "m", "prompt": `b&"c'`}}
		for i, versions := range tuples {
			jobs.Work(versions, 4+i, servertest.Wrong)
		}
		page := pagetest.Open(t, lead, "/")
		for i := range tuples {
			page.Go("/")
			page.Click(boardRows(page, "overlapping").Filter(playwright.LocatorFilterOptions{HasText: fmt.Sprint(4+i, " refuted")}).Locator("th > a"))
			page.Click(page.Link("See every refuted run"))
			page.Sees("Exact versions")
			if rows := textsOf(page, page.Locator("main tbody tr")); len(rows) != 4+i {
				t.Errorf("%v lists %q", tuples[i], rows)
			}
		}
		for _, bad := range []string{"null", "model=m", `{"model":1}`} {
			if _, err := lead.Bytes(t.Context(), http.MethodGet, "/v1/runs?versions="+url.QueryEscape(bad), nil); err == nil || !strings.Contains(err.Error(), "JSON object") {
				t.Errorf("versions=%s gave %v", bad, err)
			}
		}
	})

	t.Run("long names keep every column on the screen", func(t *testing.T) {
		name, versions := strings.Repeat("w", 64), readback.Versions{"model": strings.Repeat("W", 64)}
		jobs := servertest.NewJobs(t, s.Admin, s.Token(t, strings.Repeat("m", 64), readback.RoleAgent), name)
		r := jobs.Register(versions)
		jobs.Work(versions, 2, servertest.Wrong)
		page := pagetest.Open(t, lead, "/")
		for i, path := range []string{"/", "/families/" + name, "/registrations", fmt.Sprint("/signed/", r.Leaf)} {
			page.Go(path)
			page.Audit(fmt.Sprint("long-names-", i))
			page.Must(page.SetViewportSize(1200, 900))
			hidden, err := page.Evaluate(`() => [...document.querySelectorAll(".table, .table th, .table td, .card")]
				.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML.slice(0, 150)).join("\n")`)
			if err != nil || hidden != "" {
				t.Errorf("%s overflows: %v %v", path, hidden, err)
			}
		}
	})

	t.Run("a record that was tampered with does not hold", func(t *testing.T) {
		jobs := jobsOf(t, "tampered")
		forged, other := jobs.Register(model("a")), jobs.Register(model("b"))
		page := pagetest.Open(t, lead, fmt.Sprint("/signed/", other.Leaf))
		page.Sees("Holds.")
		conn, err := clickhouse.Open(config.ClickHouse)
		page.Must(err)
		defer conn.Close()
		bundle, err := s.Service.Store.Leaf(t.Context(), other.Leaf)
		page.Must(err)
		page.Must(conn.Exec(t.Context(), "ALTER TABLE log UPDATE bundle = ? WHERE leaf = ? SETTINGS mutations_sync = 2", string(bundle), forged.Leaf))
		page.Go(fmt.Sprint("/signed/", forged.Leaf))
		wantWords(t, page, page.Locator("main"), "does not verify", "Signature Fails.", "Log Fails.")
	})
}

func TestAnOpenBoardFollowsTheFactsOrSaysThatItIsStale(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	jobs := servertest.NewJobs(t, s.Admin, s.Token(t, "agent", readback.RoleAgent), "watched")
	jobs.Promote(model("m"))
	board, family := pagetest.Open(t, s.Admin, "/"), pagetest.Open(t, s.Token(t, "lead", readback.RoleReviewer), "/families/watched")
	board.Allow("net::ERR_")
	board.AllowStatus(http.StatusServiceUnavailable)
	family.Allow("net::ERR_")
	family.AllowStatus(http.StatusServiceUnavailable)
	family.Click(family.Locator("summary").GetByText("The chart as a table"))

	jobs.Work(model("m"), 40, servertest.Wrong)
	board.Sees("40 refuted")
	wantShelf(t, board, "#demoted", "watched")
	family.Sees("40 refuted")
	wantWords(t, family, family.Locator("#standing"), "DEMOTE")
	family.Sees("Within budget") // what the reader opened stays open

	_, err := s.Admin.Bytes(t.Context(), http.MethodDelete, "/v1/tokens/lead", nil)
	family.Must(err)
	family.Sees("This page is out of date", "You are signed out")
	s.Close()
	board.Sees("This page is out of date", "The server does not answer")
	board.Audit("stale-board")
}
