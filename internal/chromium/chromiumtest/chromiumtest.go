// Package chromiumtest lets a test depend on Chromium.
package chromiumtest

import (
	"os"
	"testing"

	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/testkit/must"
)

// Need skips the test if Chromium or Node.js is missing, or fails it when CI=true.
func Need(t testing.TB) {
	t.Helper()
	must.BeLong(t)
	if _, err := chromium.Find(""); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}
