package world

import (
	"strings"
	"time"

	"github.com/readback/readback/examples"
)

// RefundContract is examples/refund.yaml for the world at baseURL, with the given settle and
// within. Its name is "refund", its params are Request.Params, and its secret is in Getenv.
func RefundContract(baseURL string, settle, within time.Duration) []byte {
	return []byte(strings.NewReplacer(
		"https://pay.example", baseURL,
		"settle: 2s", "settle: "+settle.String(),
		"within: 1m", "within: "+within.String(),
	).Replace(examples.Refund))
}
