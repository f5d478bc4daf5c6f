package pagetest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
	"github.com/readback/readback/internal/testkit/servertest"
)

const (
	axePackage = "axe-core@4.14.1"
	wide       = 1440
	narrow     = 390
	height     = 900
)

var browser = sync.OnceValues(func() (*chromium.Browser, error) {
	b, err := chromium.Launch(context.Background(), chromium.Options{})
	if err == nil {
		testkit.AtExit(func() { _ = b.Stop() }) // the tests are over
	}
	return b, err
})

// Page is a tab with cookies of its own. Its test fails on a console error, an uncaught exception or a dialog.
type Page struct {
	playwright.Page
	tb testing.TB

	mu      sync.Mutex
	faults  []string
	allowed []string
}

// NoScript is an option of Open that turns scripts off. Audit needs them.
func NoScript(options *playwright.BrowserNewContextOptions) { options.JavaScriptEnabled = new(false) }

// Open shows a path of the client's server, signed in with its token if it has one.
func Open(tb testing.TB, as client.API, path string, options ...func(*playwright.BrowserNewContextOptions)) *Page {
	tb.Helper()
	chromiumtest.Need(tb)
	b, err := browser()
	must.OK(tb, err)
	settings := playwright.BrowserNewContextOptions{BaseURL: &as.URL, Viewport: &playwright.Size{Width: wide, Height: height}}
	settings.IgnoreHttpsErrors = new(as.HTTP != nil) // the browser does not know the test's authority
	for _, option := range options {
		option(&settings)
	}
	profile, err := b.NewContext(settings)
	must.OK(tb, err)
	p := &Page{tb: tb}
	tb.Cleanup(func() {
		p.reportFaults()
		must.OK(tb, profile.Close())
	})
	profile.SetDefaultTimeout(float64(servertest.Patience.Milliseconds()))
	address, err := url.Parse(as.URL)
	must.OK(tb, err)
	for _, c := range Visit(tb, as).Jar.Cookies(address) {
		must.OK(tb, profile.AddCookies([]playwright.OptionalCookie{{Name: c.Name, Value: c.Value, URL: &as.URL}}))
	}
	p.Page, err = profile.NewPage()
	must.OK(tb, err)
	p.OnConsole(func(m playwright.ConsoleMessage) {
		if m.Type() == "error" {
			p.fault("console: " + m.Text())
		}
	})
	p.OnPageError(func(err error) { p.fault("exception: " + err.Error()) })
	p.OnDialog(func(d playwright.Dialog) {
		p.fault("dialog: " + d.Message())
		_ = d.Dismiss() // the test has failed already
	})
	p.Go(path)
	return p
}

func (p *Page) fault(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, text)
}

func (p *Page) reportFaults() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, fault := range p.faults {
		if !slices.ContainsFunc(p.allowed, func(part string) bool { return strings.Contains(fault, part) }) {
			p.tb.Error(fault)
		}
	}
}

// AllowStatus excuses the console error that Chromium writes for a reply with this status.
func (p *Page) AllowStatus(status int) { p.Allow(fmt.Sprintf("responded with a status of %d", status)) }

// Allow excuses the console errors that have this text.
func (p *Page) Allow(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowed = append(p.allowed, text)
}

// Must ends the test on an error.
func (p *Page) Must(err error) {
	p.tb.Helper()
	must.OK(p.tb, err)
}

// Go loads a path.
func (p *Page) Go(path string) {
	p.tb.Helper()
	_, err := p.Goto(path)
	p.Must(err)
}

// Link finds the first link whose name has this text.
func (p *Page) Link(name string) playwright.Locator {
	return p.GetByRole(*playwright.AriaRoleLink, playwright.PageGetByRoleOptions{Name: name}).First()
}

// Button finds the first button whose name has this text.
func (p *Page) Button(name string) playwright.Locator {
	return p.GetByRole(*playwright.AriaRoleButton, playwright.PageGetByRoleOptions{Name: name}).First()
}

// Click clicks, and waits for any page that this loads.
func (p *Page) Click(target playwright.Locator) {
	p.tb.Helper()
	p.Must(target.Click())
	p.Must(p.WaitForLoadState())
}

// Text is what the page's main part shows now.
func (p *Page) Text() string {
	p.tb.Helper()
	text, err := p.Locator("main").InnerText()
	p.Must(err)
	return text
}

// Sees waits until the page's main part shows each text, in any case and spacing.
func (p *Page) Sees(texts ...string) {
	p.tb.Helper()
	for _, text := range texts {
		shown := p.Locator("main").GetByText(text).Filter(playwright.LocatorFilterOptions{Visible: new(true)})
		if err := shown.First().WaitFor(); err != nil {
			p.tb.Fatalf("%s does not show %q: %v\n%s", p.URL(), text, err, p.Text())
		}
	}
}

const findings = `async () => {
	const {violations} = await axe.run({resultTypes: ["violations"], preload: false});
	const found = violations.filter(v => ["serious", "critical"].includes(v.impact))
		.map(v => v.id + ": " + v.nodes.slice(0, 3).map(n => n.html + " " + n.failureSummary).join("\n"));
	const {scrollWidth, clientWidth} = document.documentElement;
	if (scrollWidth > clientWidth) found.push("the page scrolls sideways: it is " + scrollWidth + " wide");
	return found.join("\n");
}`

// Audit fails the test on a serious axe-core finding or a page that scrolls sideways, in light at 1440 pixels and dark at 390.
// If READBACK_SCREENSHOTS names a folder, it saves NAME-SCHEME-WIDTH.png there, in both schemes at both widths.
func (p *Page) Audit(name string) {
	p.tb.Helper()
	axe, err := os.ReadFile(filepath.Join(npm.Install(p.tb, axePackage), "node_modules", "axe-core", "axe.min.js"))
	p.Must(err)
	p.Must(p.WaitForLoadState())
	_, err = p.Evaluate("() => {" + string(axe) + "\n}")
	p.Must(err)
	folder := os.Getenv("READBACK_SCREENSHOTS")
	// The last look is the one that Open gave.
	for _, look := range []struct {
		scheme  playwright.ColorScheme
		width   int
		audited bool
	}{{"light", narrow, false}, {"dark", narrow, true}, {"dark", wide, false}, {"light", wide, true}} {
		if !look.audited && folder == "" {
			continue
		}
		p.Must(p.SetViewportSize(look.width, height))
		p.Must(p.EmulateMedia(playwright.PageEmulateMediaOptions{ColorScheme: &look.scheme}))
		label := fmt.Sprintf("%s-%s-%d", name, look.scheme, look.width)
		if folder != "" {
			_, err := p.Screenshot(playwright.PageScreenshotOptions{Path: new(filepath.Join(folder, label+".png")), FullPage: new(true)})
			p.Must(err)
		}
		if look.audited {
			found, err := p.Evaluate(findings)
			p.Must(err)
			if found != "" {
				p.tb.Errorf("%s: %s", label, found)
			}
		}
	}
}
