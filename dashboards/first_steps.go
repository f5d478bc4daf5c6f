package dashboards

import (
	"fmt"
	"net/http"
	"net/url"
)

// A firstStep is one of those from an empty install to a receipt.
type firstStep struct{ title, about, commands string }

const sampleContract = `cat > sample.yaml <<'END'
name: sample
params: {order: string, cents: int}
sources:
  refunds:
    http:
      url: %s
      items: body.data
checks:
  - name: refunded exactly once
    expect: size(refunds.filter(r, r.order == params.order)) == 1
  - name: right amount
    expect: refunds.exists(r, r.order == params.order && r.amount == params.cents)
END
readback contracts apply sample.yaml`

// firstSteps need nothing but this server. The sample is read at the address that the
// server listens on, as the public one may lie behind a proxy that the server cannot reach.
func firstSteps(r *http.Request) []firstStep {
	sample := url.URL{Scheme: "http", Host: fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)), Path: "/static/sample-refunds.json"}
	return []firstStep{
		{
			"Say what done means",
			"A contract names where to look and what must be true. This one reads a sample list of refunds, which this server holds.",
			fmt.Sprintf(sampleContract, &sample),
		},
		{
			"Open a run, then claim it",
			"An agent opens a run before it works, and says done afterwards. Readback then reads the list itself. With cents=1300 the claim is refuted.",
			"run=$(readback open sample --param order=A-17 --param cents=1200)\nreadback claim $run --wait",
		},
		{
			"Check the receipt",
			"It is signed, and holds none of the run's values, so it can be shared.",
			"readback receipt $run > receipt.json\nreadback verify receipt.json",
		},
	}
}
