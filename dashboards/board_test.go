package dashboards_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/pagetest"
)

func TestBoardSaysWhatCanBeLeftAlone(t *testing.T) {
	page := pagetest.Open(t, pagetest.Demo(t).Reviewer, "/")
	for shelf, want := range map[string]string{"#alone": "veteran", "#demoted": "careless"} {
		if got, err := page.Locator(shelf + " a").AllInnerTexts(); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%s holds %q, want only %s: %v", shelf, got, want, err)
		}
	}
	page.Sees("newcomer", "more clean runs", "budget 5%", "13 refuted", "of 300")
	page.Audit("board")

	page.Click(page.Link("veteran"))
	page.Sees("From HOLD to PROMOTE", "after 130, against a budget of 5%")
	page.Click(page.Locator("summary").GetByText("The chart as a table"))
	page.Sees("Within budget", "Yes")
	page.Audit("family-promoted")
}

func TestFamilyMarksLeadToTheirRuns(t *testing.T) {
	site := pagetest.Demo(t)
	page := pagetest.Open(t, site.Reviewer, "/families/careless")
	page.Sees("From HOLD to DEMOTE", "Versions compared")
	page.Audit("family-demoted")
	history, err := client.Get[rpc.History](t.Context(), site.Admin, "/v1/families/careless/registrations/1")
	page.Must(err)
	marks := page.Locator("figure a:has(.refuted)")
	if n, err := marks.Count(); err != nil || n != 13 {
		t.Fatalf("%d failures are marked, want 13: %v", n, err)
	}
	page.Click(marks.Last())
	page.Must(page.WaitForURL("**/runs/" + string(history.BadRuns[0].Run)))

	for _, path := range []string{"/families/nobody", "/families/careless?registration=9", "/families/careless?tuple=0", "/signed/x", "/signed/99999999"} {
		if reply := pagetest.Visit(t, site.Reviewer).Get(path); reply.Status != http.StatusNotFound {
			t.Errorf("%s gave %d", path, reply.Status)
		}
	}
}

func TestRegistrationsAndVersionsKeepMarkupAsText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	site := pagetest.Demo(t)
	rename := strings.NewReplacer("name: refund\n", "name: compared\n", "family: payments.refund\n", "family: compared\n")
	site.Apply(t, []byte(rename.Replace(string(world.RefundContract(site.WorldURL, 0, time.Second)))))
	for _, budget := range []float64{0.02, 0.001} {
		if _, err := client.Post[any](t.Context(), site.Admin, "/v1/registrations", rpc.RegistrationRequest{
			Contract: "compared", Versions: readback.Versions{"model": markup}, Budget: budget,
		}); err != nil {
			t.Fatal(err)
		}
	}
	page := pagetest.Open(t, site.Reviewer, "/")
	page.Sees(markup)
	page.Click(page.Link("Registrations"))
	page.Sees(markup, "Replaces no. 1", "Replaced by a newer registration", "Negatives: 300", "0.1%")
	page.Audit("registrations")
	page.Click(page.Link("compared no. 2"))
	page.Sees(markup, "against a budget of 0.1%", "No counted run has finished")
	page.Audit("family-new")
	page.Click(page.Link("Registration 1"))
	page.Sees("against a budget of 2%")
}
