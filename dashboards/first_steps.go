package dashboards

import (
	"fmt"
	"net/http"
)

// A firstStep is one of those from an empty install to a receipt.
type firstStep struct{ title, about, commands string }

const sampleName = "sample"

const sampleContract = `cat > sample.yaml <<'END'
name: sample
params: {order: string, cents: int}
already_true: accept # the sample's refunds are there before the run opens
within: 0s # and the list never lags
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

// firstSteps need nothing but this server. The sample is read at an address that the server listens on,
// as the public one may lie behind a proxy that the server cannot reach.
func (d *Dashboard) firstSteps(r *http.Request) []firstStep {
	origin := fmt.Sprint("http://", r.Context().Value(http.LocalAddrContextKey))
	if r.TLS != nil {
		origin = d.secureURL
	}
	return []firstStep{
		{
			"Say what done means",
			"A contract names where to look and what must be true. This one reads a sample list of refunds, which this server holds.",
			fmt.Sprintf(sampleContract, origin+"/static/sample-refunds.json"),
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
