package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback/internal/chromium"
)

// SignIn opens address in a new profile, and gives the profile's state once signedIn returns.
// Nothing is blocked: signing in takes posts, pop-ups and other origins.
func SignIn(ctx context.Context, options chromium.Options, address string, signedIn func(context.Context) error) (state State, _ error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return state, errors.New("the URL must look like https://portal.example/")
	}
	browser, err := chromium.Launch(ctx, options)
	if err != nil {
		return state, fmt.Errorf("%w\nA window needs a display. Without one, sign in on another machine with --url and --token, or use --import", err)
	}
	defer browser.Stop() //nolint:errcheck // The person may have quit it.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	browser.OnDisconnected(func(playwright.Browser) { cancel(errors.New("the browser was quit, so nothing was saved")) })

	profile, err := browser.NewContext(playwright.BrowserNewContextOptions{NoViewport: new(true)})
	if err != nil {
		return state, err
	}
	// With no listener Playwright dismisses dialogs, which are the person's to answer.
	profile.OnDialog(func(playwright.Dialog) {})
	page, err := profile.NewPage()
	if err != nil {
		return state, err
	}
	if _, err := page.Goto(address, playwright.PageGotoOptions{WaitUntil: playwright.WaitUntilStateCommit}); err != nil {
		return state, fmt.Errorf("opening the page: %w", err)
	}
	if err := signedIn(ctx); err != nil {
		return state, err
	}
	stored, err := profile.StorageState()
	if err != nil {
		return state, fmt.Errorf("reading the browser's state: %w", err)
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return state, err
	}
	return Parse(data)
}
