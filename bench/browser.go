package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback/internal/chromium"
)

const (
	// readers is how many checks run at once, on either side: as many as the pool has browsers.
	readers = 4
	warmUps = 3 * readers
	// fetchedFactor lengthens the measurement without a browser, which would otherwise be over at once.
	fetchedFactor = 25
	memorySamples = 10
)

func browserChecks(ctx context.Context, s *stage) (err error) {
	p, err := openPortal(ctx, s)
	if err != nil {
		return err
	}
	defer p.close()
	plain, err := chromium.Launch(ctx, chromium.Options{Stock: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plain.Stop()) }()
	// Any script could start Chromium as Readback does, so that is timed too.
	tuned, err := chromium.Launch(ctx, chromium.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tuned.Stop()) }()
	for _, way := range []struct {
		name, path string
		render     bool
		checks     int
	}{{"rendered", "/app", true, s.pages}, {"render: false", "/page", false, s.pages * fetchedFactor}} {
		own, err := p.readback(way.path, way.render)
		if err != nil {
			return err
		}
		all, err := s.alternate(
			func() (timing, error) {
				return timeChecks(ctx, "plain Playwright on "+way.path, s.pages, p.playwright(plain, way.path))
			},
			func() (timing, error) {
				return timeChecks(ctx, "tuned Playwright on "+way.path, s.pages, p.playwright(tuned, way.path))
			},
			func() (timing, error) { return timeChecks(ctx, way.name, way.checks, own) },
		)
		if err != nil {
			return err
		}
		bare, lean, ours := all[0], all[1], all[2]
		s.report("plain Playwright, "+way.path, "%.1f checks/s, %s", bare.rates().median(), bare)
		s.report("tuned Playwright, "+way.path, "%.1f checks/s, %s", lean.rates().median(), lean)
		s.report("browser, "+way.name, "%.1f checks/s (%s; %s), %s", ours.rates().median(),
			ours.rates().against(bare.rates(), "plain"), ours.rates().against(lean.rates(), "tuned"), ours)
	}
	return nil
}

func timeChecks(ctx context.Context, what string, n int, one check) (timing, error) {
	if _, err := timeCalls(ctx, what+": warming up", warmUps, readers, one); err != nil {
		return timing{}, err
	}
	return timeCalls(ctx, what, n, readers, one)
}

// playwright is a check as a script would do it: a new context, and no guard, screenshot or wait for the list's end.
func (p *portal) playwright(browser playwright.Browser, path string) check {
	state := &playwright.OptionalStorageState{Cookies: []playwright.OptionalCookie{{Name: p.cookie.Name, Value: p.cookie.Value, URL: &p.URL}}}
	return func(_ context.Context, order int) (err error) {
		browsing, err := browser.NewContext(playwright.BrowserNewContextOptions{StorageState: state})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, browsing.Close()) }()
		page, err := browsing.NewPage()
		if err != nil {
			return err
		}
		if _, err := page.Goto(fmt.Sprintf("%s%s?order=%d", p.URL, path, order)); err != nil {
			return err
		}
		rows := page.Locator("tr.refund")
		if err := rows.First().WaitFor(); err != nil {
			return err
		}
		text, err := rows.EvaluateAll(`rows => JSON.stringify(rows.map(r => ({order: +r.cells[0].textContent, cents: +r.cells[1].textContent})))`)
		if err != nil {
			return err
		}
		return checkRows(fmt.Append(nil, text), order)
	}
}

func browserMemory(ctx context.Context, s *stage) error {
	p, err := openPortal(ctx, s)
	if err != nil {
		return err
	}
	defer p.close()
	one, err := p.readback("/app", true)
	if err != nil {
		return err
	}
	batch := max(1, s.memoryChecks/memorySamples)
	for done := batch; done <= s.memoryChecks; done += batch {
		if _, err := timeCalls(ctx, fmt.Sprintf("memory: up to check %d", done), batch, readers, one); err != nil {
			return err
		}
		runtime.GC()
		var own runtime.MemStats
		runtime.ReadMemStats(&own)
		s.report(fmt.Sprintf("memory after %d browser checks", done), "Go heap %d MiB; drivers and browsers %d MiB", own.HeapAlloc>>20, browserKiB("self")>>10)
	}
	return nil
}

// browserKiB adds up the memory of the drivers below a process, and of all below them.
func browserKiB(p pid) (total int) {
	if strings.Contains(p.file("cmdline"), "run-driver") {
		return p.sum(pid.kiB)
	}
	for _, child := range p.children() {
		total += browserKiB(child)
	}
	return total
}
