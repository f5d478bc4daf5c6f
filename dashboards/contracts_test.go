package dashboards_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestContractPages(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	first := string(world.RefundContract("https://pay.example", time.Second, time.Minute))
	second := strings.Replace(first, "settle: 1s", "settle: 5s", 1)
	third := strings.Replace(second, "name: right amount", "name: <script>alert(1)</script>", 1)
	for _, text := range []string{first, second, third, second} {
		s.Apply(t, []byte(text))
	}
	reviewer := s.Token(t, "reviewer", "reviewer")
	page := pagetest.Open(t, reviewer, "/contracts")
	differs := func(want ...string) {
		t.Helper()
		lines, err := page.Locator("ins, del").AllTextContents()
		page.Must(err)
		for i, line := range lines {
			lines[i] = strings.Join(strings.Fields(line), " ")
		}
		if !slices.Equal(lines, want) {
			t.Errorf("%s shows the differences %q, want %q", page.URL(), lines, want)
		}
	}
	page.Audit("contracts")
	page.Click(page.Link("refund"))
	page.Sees("Version 1 to version 2", "name: refund")
	differs("− settle: 1s", "+ settle: 5s")

	page.Click(page.Link("Version 3"))
	page.Sees("New runs do not get this version")
	_, err := page.Locator("main select").SelectOption(playwright.SelectOptionValues{Labels: &[]string{"Version 1"}})
	page.Must(err)
	page.Click(page.Button("Compare"))
	page.Sees("Version 1 to version 3")
	differs("− settle: 1s", "+ settle: 5s", "− - name: right amount", "+ - name: <script>alert(1)</script>")
	page.Audit("contract")

	for _, path := range []string{"/contracts/none", "/contracts/refund?version=none", "/contracts/refund?against=none"} {
		if reply := pagetest.Visit(t, reviewer).Get(path); reply.Status != http.StatusNotFound {
			t.Errorf("%s gave %d", path, reply.Status)
		}
	}
}
