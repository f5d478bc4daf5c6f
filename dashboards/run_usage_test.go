package dashboards_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/pagetest"
)

func unknownTokensAreNeverZero(t *testing.T, d *doorway, family string) {
	page := pagetest.Open(t, d.reviewer, "/runs")
	for i, c := range []struct{ contract, usage, want string }{
		{family, "", "1|not stated|not stated"},
		{family, `,{"key":"gen_ai.usage.input_tokens","value":{"intValue":7}}`, "1|7 in, output not stated|not stated"},
		{"vault", `,{"key":"gen_ai.usage.input_tokens","value":{"intValue":7}}`, "withheld|withheld|withheld"},
	} {
		run := d.Finished(t, d.done(d.open(c.contract, fmt.Sprint(family, i)), "shut"))
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.URL+"/v1/traces", strings.NewReader(fmt.Sprintf(
			`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"00000000000000a1","name":"chat","attributes":[{"key":"gen_ai.request.model","value":{"stringValue":"small"}}%s]}]}]}]}`, run.TraceID, c.usage)))
		page.Must(err)
		request.Header = http.Header{"Authorization": {"Bearer " + d.agent.Token}, "Content-Type": {"application/json"}}
		reply, err := http.DefaultClient.Do(request)
		page.Must(err)
		page.Must(reply.Body.Close())
		page.Go(pageOfRun(run.ID))
		if totals, err := page.Locator(".run-totals dd").AllInnerTexts(); err != nil || !strings.HasSuffix(strings.Join(totals, "|"), c.want) {
			t.Errorf("the totals are %q, %v; want the calls, tokens and cost %s", totals, err, c.want)
		}
	}
}
