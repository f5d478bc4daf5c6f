package dashboards_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/receipts/pack"
)

// A desk is a page whose time stands still, so the seconds in which a review can be undone pass only when a test says so.
type desk struct {
	*pagetest.Page
	t *testing.T
	// posts counts the forms that the page has sent.
	posts atomic.Int32
}

func openDesk(t *testing.T, as client.API, path string) *desk {
	t.Helper()
	p := &desk{Page: pagetest.Open(t, as, path), t: t}
	p.Must(p.Clock().Install())
	p.pause()
	p.OnRequest(func(r playwright.Request) {
		if r.Method() == http.MethodPost {
			p.posts.Add(1)
		}
	})
	return p
}

func (p *desk) eval(script string) any {
	p.t.Helper()
	value, err := p.Evaluate(script)
	p.Must(err)
	return value
}

func (p *desk) pause() {
	p.t.Helper()
	p.Must(p.Clock().PauseAt(p.eval("new Date(Date.now() + 600_000).toISOString()")))
}

// audit lets time run, as axe needs.
func (p *desk) audit(name string) {
	p.t.Helper()
	p.Must(p.Clock().Resume())
	p.Audit(name)
	p.pause()
}

func (p *desk) press(keys ...string) {
	p.t.Helper()
	for _, key := range keys {
		p.Must(p.Keyboard().Press(key))
	}
}

func (p *desk) wait(d time.Duration) {
	p.t.Helper()
	p.Must(p.Clock().RunFor(int(d.Milliseconds())))
}

// sends waits out the time for undoing, and then for the texts.
func (p *desk) sends(texts ...string) {
	p.t.Helper()
	p.Sees("About to send")
	p.wait(5 * time.Second)
	p.Sees(texts...)
}

func (p *desk) sendsNothing() {
	p.t.Helper()
	p.wait(20 * time.Second)
	if p.eval("0"); p.posts.Load() > 0 || strings.Contains(p.Text(), "Sending") {
		p.t.Fatalf("something was sent:\n%s", p.Text())
	}
}

func (p *desk) item(id readback.RunID) playwright.Locator { return p.Locator("#item-" + string(id)) }

func (p *desk) hasNote(within playwright.Locator, want string) {
	p.t.Helper()
	if got, err := within.Locator("[name=note]").InputValue(); err != nil || got != want {
		p.t.Errorf("the note is %.100q, want %.100q: %v", got, want, err)
	}
}

func (p *desk) offers(within playwright.Locator, want string) {
	p.t.Helper()
	if got, err := within.Locator("button[name]").AllInnerTexts(); err != nil || strings.Join(got, ", ") != want {
		p.t.Errorf("the buttons are %q, want %q: %v", got, want, err)
	}
}

func (p *desk) inSight(selector string) {
	p.t.Helper()
	p.Must(playwright.NewPlaywrightAssertions(60_000).Locator(p.Locator(selector)).ToBeInViewport())
}

func (d *doorway) review(as client.API, id readback.RunID, action readback.ReviewAction, note string) readback.Run {
	d.t.Helper()
	issued := d.Finished(d.t, id).Receipts
	run, err := client.Post[readback.Run](d.t.Context(), as, client.RunPath(id, "/reviews?wait=1m"),
		rpc.ReviewRequest{Action: action, Note: note, Receipt: issued[len(issued)-1].Digest})
	if err != nil {
		d.t.Fatal(err)
	}
	return run
}

// TestReviewAndAdminPages has one server, on which each case has a family of its own.
func TestReviewAndAdminPages(t *testing.T) {
	d := newDoorway(t)
	colleague := d.Token(t, "colleague", readback.RoleReviewer)
	for family, run := range map[string]func(*testing.T, *doorway, string){
		"keyboard":  queueIsWorkedByKeyboard,
		"refused":   func(t *testing.T, d *doorway, f string) { refusalsKeepTheNote(t, d, f, colleague) },
		"plain":     func(t *testing.T, d *doorway, f string) { reviewsWorkWithoutScript(t, d, f, colleague) },
		"long":      longPilesContinue,
		"choices":   choicesShowTheirRun,
		"reread":    runPageKeepsEarlierReadings,
		"usage":     unknownTokensAreNeverZero,
		"search":    searchTakesTheNamesThatAreShown,
		"versioned": contractsKeepTheirHistory,
		"rejected":  refusalsAreFiledUnderTheirAgent,
		"monitors":  monitorsStayCurrentAndShareThePage,
	} {
		t.Run(family, func(t *testing.T) {
			d.t = t
			d.contract(family, "")
			run(t, d, family)
		})
	}
}

func TestStrayKeysSignNothing(t *testing.T) {
	const family = "stray"
	d := newDoorway(t)
	d.contract(family, "")
	unknown := d.done(d.open(family, "first"), "")
	for i, state := range []string{"", "open", "shut"} {
		d.done(d.open(family, fmt.Sprint(i)), state)
	}
	p := openDesk(t, d.reviewer, "/review?family="+family)
	p.Must(p.item(unknown).Focus())
	p.press("o")
	p.Must(p.Keyboard().Type("customer account is closed"))
	p.Sees("nothing to overturn")
	p.hasNote(p.item(unknown), "customer account is closed")
	for _, text := range []string{"\n", "customer account is closed", "c\n", "ok\n\n", "basic"} {
		p.Must(p.Keyboard().Type(text))
		p.press("Escape")
	}
	p.sendsNothing()

	// No later key is there to undo these.
	for _, letter := range []string{"c", "r"} {
		p.Must(p.item(unknown).Focus())
		p.press(letter)
		p.sendsNothing()
	}

	// Enter may open a run, which would end the test.
	p.eval(`addEventListener("click", (event) => event.target.matches("a") && event.preventDefault())`)
	random, keys := rand.New(rand.NewPCG(14, 1)), strings.Fields("c c o r y w n j j k x C Enter Enter Shift+Enter Space Escape Escape")
	for range 150 {
		p.press(keys[random.IntN(len(keys))])
	}
	p.sendsNothing()

	for _, undo := range []func(){func() { p.press("Escape") }, func() { p.press("x") }, func() { p.press("j", "Escape") }, func() { p.Must(p.Button("Undo").Click()) }} {
		p.Must(p.item(unknown).Focus())
		p.press("c", "Control+Enter")
		p.Sees("About to send “Confirm”")
		p.wait(4 * time.Second)
		undo()
		p.Sees("Undone")
		p.sendsNothing()
	}
}

func queueIsWorkedByKeyboard(t *testing.T, d *doorway, family string) {
	shut, lockedOut := d.done(d.open(family, "shut"), "shut"), d.done(d.open(family, "locked-out"), "")
	d.done(d.open(family, hostileKey), hostileKey)
	p := openDesk(t, d.reviewer, "/review?family="+family)
	p.Sees(hostileKey, "credentials are missing", "A random sample", "next, previous")
	p.audit("review")
	p.press("c", "Control+Enter", "j", "j", "k", "c") // the first has no item to act on
	p.Sees("Ctrl+Enter sends “Confirm”")
	p.press("Control+Enter")
	p.sends(hostileKey + " was confirmed as REFUTED by checker")
	d.state.Store("open")
	p.press("j", "r", "Control+Enter")
	p.sends("read again.")
	d.Finished(t, lockedOut)
	p.wait(3 * time.Second) // the form waits only briefly for the new verdict, and the page asks after it
	p.Sees("locked-out was read again. Refuted")
	p.offers(p.item(lockedOut), "Confirm, Overturn to UNKNOWN, Read again")
	p.press("j", "o", "Control+Enter") // no note yet
	p.Must(p.Keyboard().Type("wrong door"))
	p.press("Control+Enter")
	p.sends("shut was overturned to REFUTED by checker")
	if reviews := d.Finished(t, shut).Reviews; len(reviews) != 1 || reviews[0].Note != "wrong door" || p.posts.Load() != 3 {
		t.Errorf("%d forms made the reviews %+v", p.posts.Load(), reviews)
	}
	p.audit("review-done")
}

func refusalsKeepTheNote(t *testing.T, d *doorway, family string, colleague client.API) {
	taken, mine, own := d.done(d.open(family, "taken"), "shut"), d.done(d.open(family, "mine"), "open"), d.done(d.open(family, "own"), "shut")
	p := openDesk(t, d.reviewer, "/review?family="+family)
	for _, status := range []int{http.StatusConflict, http.StatusUnprocessableEntity, http.StatusUnauthorized} {
		p.AllowStatus(status)
	}
	overturn := func(within playwright.Locator, note string, texts ...string) {
		t.Helper()
		p.Must(within.Locator("[name=note]").Fill(note))
		p.Must(within.Locator("[value=overturn]").Click())
		p.sends(texts...)
		p.hasNote(within, note)
	}
	d.review(colleague, taken, readback.ReviewOverturn, "theirs")
	overturn(p.item(taken), "my "+hostileKey, "This was not kept", "taken was overturned to REFUTED by colleague")
	p.offers(p.item(taken), "Confirm, Overturn to UNKNOWN")
	overturn(p.item(mine), "   ", "needs a note that says why")
	overturn(p.item(mine), strings.Repeat("é", 5000), "the limit is 4096")
	p.hasNote(p.item(taken), "my "+hostileKey)
	p.audit("review-refused")

	p.Must(p.Context().ClearCookies())
	overturn(p.item(mine), "after lunch", "your session has ended")
	_, err := p.Request().Post(d.URL+"/sign-in", playwright.APIRequestContextPostOptions{Form: map[string]any{"token": d.reviewer.Token}})
	p.Must(err)
	p.Must(p.item(mine).Locator("[value=overturn]").Click())
	p.sends("mine was overturned to UNKNOWN by checker")

	p.Go(pageOfRun(own))
	d.review(colleague, own, readback.ReviewOverturn, "theirs")
	overturn(p.Locator("#review"), "on its page", "has a newer receipt", "colleague overturned the verdict to REFUTED")
	p.inSight("[data-refusal]")
}

func reviewsWorkWithoutScript(t *testing.T, d *doorway, family string, colleague client.API) {
	id := d.done(d.open(family, "plain"), "open")
	p := &desk{Page: pagetest.Open(t, d.reviewer, "/review?family="+family, pagetest.NoScript), t: t}
	p.AllowStatus(http.StatusConflict)
	p.AllowStatus(http.StatusUnauthorized)
	d.review(colleague, id, readback.ReviewConfirm, "")
	p.Must(p.Locator("[name=note]").Fill("my note"))
	p.Click(p.Button("Confirm"))
	p.Sees("This was not kept", "was confirmed as REFUTED by colleague", "Typed choices")
	p.hasNote(p.item(id), "my note")

	p.Must(p.Context().ClearCookies())
	p.Click(p.Button("Confirm"))
	p.Sees("Your session has ended")
	p.hasNote(p.Locator("main"), "my note")
	_, err := p.Request().Post(d.URL+"/sign-in", playwright.APIRequestContextPostOptions{Form: map[string]any{"token": d.reviewer.Token}})
	p.Must(err)
	p.Click(p.Button("Send again"))
	p.Sees("plain was confirmed as REFUTED by checker")
	if !strings.Contains(p.URL(), "family="+family) {
		t.Errorf("%s has lost the filter", p.URL())
	}
}

func TestOnlyWhatCanWorkIsOffered(t *testing.T) {
	const family = "possible"
	d := newDoorway(t)
	colleague := d.Token(t, "colleague", readback.RoleReviewer)
	d.contract(family, "")
	d.contract("secret", "sensitive: true\nfamily: "+family)
	plain := d.done(d.open(family, "plain"), "open")
	var secret readback.RunID
	for i, state := range []string{"shut", "", "open", "open"} {
		secret = d.done(d.open("secret", fmt.Sprint("private-", i)), state)
	}
	p := openDesk(t, d.reviewer, "/review?limit=1&family="+family)
	if n, err := p.Locator(".queue-item").Count(); err != nil || n != 1 {
		t.Fatalf("the queue has %d items: %v", n, err)
	}
	p.Sees("plain", "1 waiting", "Left out: 4 runs for another reviewer")
	p.Go(pageOfRun(secret))
	p.offers(p.Locator("#review"), "")
	p.Sees("has no grant", "the newest receipt")

	granted, err := service.CreateToken.Call(t.Context(), d.Service, readback.Token{Role: readback.RoleAdmin}, service.Body(rpc.TokenRequest{Name: "trusted", Role: readback.RoleReviewer, Grants: []string{"secret"}}))
	p.Must(err)
	body := pagetest.Visit(t, client.API{URL: d.URL, Token: granted.Secret}).Get("/review?family=" + family).Body
	if strings.Count(body, `id="item-`) != 5 || strings.Contains(body, "private-") || strings.Contains(body, "Left out") {
		t.Errorf("under a grant the queue is %s", body)
	}

	own, err := d.Admin.Open(t.Context(), readback.Opening{Contract: family, Key: "own", Agent: "porter"})
	p.Must(err)
	d.done(own.ID, "open")
	if body := pagetest.Visit(t, d.Admin).Get("/review?family=" + family).Body; strings.Contains(body, string(own.ID)) || !strings.Contains(body, string(plain)) {
		t.Errorf("its opener's queue is %s", body)
	}

	convicted := d.open(family, "convicted")
	_, err = client.Post[readback.EffectAnswer](t.Context(), d.agent, client.RunPath(convicted, "/effects"), readback.EffectRequest{
		Key: "k", Outcome: readback.StatusDone, Action: readback.Action{Operation: "kick", Origin: "https://door.example", Object: "door"},
	})
	p.Must(err)
	p.Go(pageOfRun(d.done(convicted, "shut")))
	p.offers(p.Locator("#review"), "Confirm, Read again")
	for i := range 20 {
		d.review(colleague, plain, readback.ReviewConfirm, fmt.Sprint(i))
	}
	p.Go(pageOfRun(plain))
	p.offers(p.Locator("#review"), "")
	p.Sees("20 reviews, which is the limit")
}

func longPilesContinue(t *testing.T, d *doorway, family string) {
	var oldest readback.RunID
	for i := 4; i >= 0; i-- {
		d.done(d.open(family, fmt.Sprint("true-", i)), "shut")
		if id := d.done(d.open(family, fmt.Sprint("false-", i)), "open"); oldest == "" {
			oldest = id
		}
	}
	p := openDesk(t, d.reviewer, "/review?limit=2&family="+family)
	p.Must(p.SetViewportSize(1440, 400))
	p.Must(p.Locator("[name=note]").First().Fill("half a thought"))
	for _, more := range [][2]string{{"false_done", "false-3"}, {"false_done", "false-4"}, {"verified", "true-0 true-1 true-2 true-3 true-4"}} {
		p.Must(p.Locator("#pile-" + more[0] + " .queue-more a").Click())
		p.Sees(strings.Fields(more[1])...)
	}
	if got := p.eval(`[".queue-item", ".queue-more"].map((s) => document.querySelectorAll(s).length).join()`); got != "10,0" {
		t.Errorf("items and links to more: %v", got)
	}
	p.hasNote(p.Locator(".queue-item").First(), "half a thought")

	p.Must(p.item(oldest).Focus())
	p.press("c", "Control+Enter")
	p.sends("false-4 was confirmed", "4 waiting")
	p.inSight("#item-" + string(oldest) + " .review-status")
	p.press("k", "k", "k", "k", "c", "Control+Enter", "j", "j", "j", "j", "j", "j", "j", "j", "j")
	p.sends("false-0: false-0 was confirmed")
	p.inSight(".queue-news")
}

func choicesShowTheirRun(t *testing.T, d *doorway, family string) {
	d.contract(family, "params: {door: string}")
	for _, key := range []string{"front", "back"} {
		d.state.Store("ajar")
		run, err := d.agent.Open(t.Context(), readback.Opening{Contract: family, Key: key, Params: fmt.Appendf(nil, `{"door":"the %s door"}`, key)})
		for i, target := range []string{"handle", "bolt"} {
			if err == nil {
				_, err = client.Post[readback.Choice](t.Context(), d.agent, client.RunPath(run.ID, "/choices"),
					readback.ChoiceRequest{Key: fmt.Sprint("step-", i), Operation: "CLICK", Target: target, Confidence: new(0.82), TargetConfidence: new(0.4)})
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		d.done(run.ID, "shut")
	}
	p := openDesk(t, d.reviewer, "/review?limit=1&family="+family)
	p.Must(p.Locator("#pile-choices .queue-more a").Click())
	p.Sees("choices / front", "the front door", "the back door", "Step 2 of 2", "Chose CLICK (confidence 0.82) on handle (confidence 0.40)", "Was told to escalate")
	p.press("w", "Control+Enter")
	p.sends("The label was kept", "wrong, says checker")
	p.audit("review-choices")
	p.press("Enter")
	p.Must(p.WaitForURL("**/runs/*#choices"))
	p.Sees("Typed choices", "wrong, says checker", "No label")
}

func runPageKeepsEarlierReadings(t *testing.T, d *doorway, family string) {
	id := d.done(d.open(family, "k"), "first-state")
	d.review(d.reviewer, id, readback.ReviewConfirm, "")
	for _, state := range []string{"second-state", "shut"} {
		d.state.Store(state)
		d.review(d.reviewer, id, readback.ReviewReread, "")
	}
	page := pagetest.Open(t, d.reviewer, pageOfRun(id))
	page.Sees("Read earlier, for receipt 3", `"second-state"`, "Read earlier, for receipt 1", "readback verify "+string(id)+".zip --key readback.pem")
	page.Audit("run-reread")
	page.Click(page.Locator("[href='#reading-1']").First())
	if text, err := page.Locator("#reading-1 .run-checks").InnerText(); err != nil || !strings.Contains(text, "first-state") {
		t.Errorf("the first checks read %q, %v", text, err)
	}
	download := func(link playwright.Locator, name string) []byte {
		t.Helper()
		got, err := page.ExpectDownload(func() error { return link.Click() })
		page.Must(err)
		path, err := got.Path()
		page.Must(err)
		data, err := os.ReadFile(path)
		if page.Must(err); got.SuggestedFilename() != name {
			t.Errorf("%s is saved as %s", name, got.SuggestedFilename())
		}
		return data
	}
	if value := download(page.Locator("#reading-1").GetByText("JSON"), "door.json"); string(value) != `{"state":"first-state"}` {
		t.Errorf("the first evidence is %s", value)
	}
	key := download(page.Link("the public key"), "readback.pem")
	_, err := pack.Verify(download(page.Locator("#receipts").GetByText("the pack"), string(id)+".zip"), pack.Trust{Key: key})
	page.Must(err)
}

func searchTakesTheNamesThatAreShown(t *testing.T, d *doorway, family string) {
	id, slashed := d.open(family, "a/b"), d.open(family, "door/c")
	d.open("door", "a/b")
	page := pagetest.Open(t, d.reviewer, "/runs")
	for name, want := range map[string]readback.RunID{
		family + "/a/b": id, family + " / a/b": id, string(id[:8]): id, strings.ToUpper(string(id[:13])): id, "door/c": slashed,
	} {
		page.Must(page.Locator("#shell-search").Fill(name))
		_, err := page.ExpectEvent("load", func() error { return page.Keyboard().Press("Enter") })
		if page.Must(err); page.URL() != d.URL+pageOfRun(want) {
			t.Errorf("%q leads to %s", name, page.URL())
		}
	}
	page.Go("/runs?q=" + url.QueryEscape(family+"/a"))
	page.Sees("No run matches")
}

func contractsKeepTheirHistory(t *testing.T, d *doorway, family string) {
	first := d.open(family, "under-first")
	d.contract(family, "deadline: 2h")
	second := d.open(family, "under-second")
	text, err := service.GetContract.Call(t.Context(), d.Service, readback.Token{Role: readback.RoleAdmin}, service.ByName{Name: d.Finished(t, d.done(first, "shut")).ContractDigest})
	if err != nil {
		t.Fatal(err)
	}
	for _, admin := range []string{"reverter", "repeater"} { // the second changes nothing
		if _, err := d.Token(t, admin, readback.RoleAdmin).Apply(t.Context(), text); err != nil {
			t.Fatal(err)
		}
	}
	page := pagetest.Open(t, d.reviewer, "/contracts")
	page.Sees("by reverter")
	page.Go(pageOfRun(second))
	page.Click(page.Locator(".facts a[href^='/contracts/']"))
	page.Sees("New runs do not get this version", "deadline: 2h")
	history, err := page.Locator("[aria-label=History] tbody tr").AllInnerTexts()
	if err != nil || len(history) != 3 || !strings.Contains(history[0], "Version 1 again") || !strings.Contains(history[0], "reverter") || !strings.Contains(history[1], "Version 2") {
		t.Errorf("the history is %q, %v", history, err)
	}
	page.Audit("contract-history")
	page.Click(page.Link("Its runs"))
	if page.Sees("under-second"); strings.Contains(page.Text(), "under-first") {
		t.Errorf("one version's runs are %s", page.Text())
	}
}
