// Package chromiumtest lets a test depend on Chromium.
package chromiumtest

import (
	"os"
	"testing"

	"github.com/readback/readback/internal/chromium"
)

// Need skips the test if Chromium or Node.js is missing, or fails it when CI=true.
func Need(t testing.TB) {
	t.Helper()
	if _, err := chromium.Find(""); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}
