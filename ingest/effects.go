package ingest

import (
	"cmp"

	"github.com/readback/readback"
)

// Effect checks a request to the effect journal. It changes no text, since grants are exact.
func Effect(q readback.EffectRequest) (_ readback.EffectRequest, err error) {
	if q.Run, err = RunID(string(q.Run)); err != nil {
		return q, invalid("run: %v", err)
	}
	if q.Outcome != "" && CheckStatus(q.Outcome) != nil {
		return q, invalid("outcome must be done, failed or unknown, not %.100q", q.Outcome)
	}
	if q.Attempt != "" {
		err = checkName("attempt", q.Attempt)
	}
	return q, cmp.Or(checkName("key", q.Key), checkName("operation", q.Operation), checkName("origin", q.Origin), checkName("object", q.Object), err)
}
