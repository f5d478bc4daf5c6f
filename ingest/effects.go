package ingest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/readback/readback"
)

// trimmed makes a valid name of any text. The digest keeps it apart from a granted text that starts alike.
func trimmed(text string) string {
	if checkName("", text) == nil {
		return text
	}
	return fmt.Sprintf("%.100s (trimmed, %.8x)", strconv.Quote(text), sha256.Sum256([]byte(text)))
}

// Effect checks a request to the effect log. It changes no valid text, since grants are exact.
func Effect(q readback.EffectRequest) (_ readback.EffectRequest, err error) {
	if q.Run, err = RunID(string(q.Run)); err != nil {
		return q, invalid("run: %v", err)
	}
	if q.Outcome != "" && CheckStatus(q.Outcome) != nil {
		return q, invalid("outcome must be done, failed or unknown, not %.100q", q.Outcome)
	}
	// Refusing a report would throw a confession away. One that names no action confesses nothing.
	if q.Outcome != "" && q.Action != (readback.Action{}) {
		q.Key, q.Operation, q.Origin, q.Object, q.Attempt = trimmed(q.Key), trimmed(q.Operation), trimmed(q.Origin), trimmed(q.Object), ""
	}
	if q.Attempt != "" {
		err = checkName("attempt", q.Attempt)
	}
	return q, cmp.Or(checkName("key", q.Key), checkName("operation", q.Operation), checkName("origin", q.Origin), checkName("object", q.Object), err)
}
