package world

import (
	"strings"
	"time"

	"github.com/readback/readback/examples"
)

// RefundContract is examples/refund.yaml for the world at baseURL, with the given settle and
// within. Its name is "refund", its params are Request.Params, and its secret is in Getenv.
func RefundContract(baseURL string, settle, within time.Duration) []byte {
	return adapt(examples.Refund, baseURL, settle, within)
}

// PortalContract is the same for examples/portal.yaml. It needs a reader's login, saved as LoginName.
func PortalContract(baseURL string, settle, within time.Duration) []byte {
	return adapt(examples.Portal, baseURL, settle, within)
}

func adapt(example, baseURL string, settle, within time.Duration) []byte {
	return []byte(strings.NewReplacer(
		"https://pay.example", baseURL,
		"settle: 2s", "settle: "+settle.String(),
		"within: 1m", "within: "+within.String(),
	).Replace(example))
}
