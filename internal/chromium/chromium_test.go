package chromium_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/testkit/must"
)

// disabledFeatures gives those that the started browser itself reports.
func disabledFeatures(t *testing.T, options chromium.Options) []string {
	b := must.Get(chromium.Launch(t.Context(), options))
	defer func() { must.OK(t, b.Stop()) }()
	info := must.Get(must.Get(b.NewBrowserCDPSession()).Send("SystemInfo.getInfo", nil))
	line := info.(map[string]any)["commandLine"].(string)
	lists := regexp.MustCompile(`--disable-features=(\S+)`).FindAllStringSubmatch(line, -1)
	if len(lists) == 0 {
		t.Fatalf("no feature is disabled in %s", line)
	}
	return strings.Split(lists[len(lists)-1][1], ",")
}

func TestWhatPlaywrightDisablesStaysDisabled(t *testing.T) {
	chromiumtest.Need(t)
	ours, stock := disabledFeatures(t, chromium.Options{}), disabledFeatures(t, chromium.Options{Stock: true})
	for _, feature := range stock {
		if !slices.Contains(ours, feature) {
			t.Errorf("Playwright disables %s; add it to playwrightsFeatures", feature)
		}
	}
	if len(ours) <= len(stock) {
		t.Errorf("only %v are disabled", ours)
	}
}
