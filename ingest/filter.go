package ingest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/readback/readback"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
)

// Filter checks a search for runs. A misspelt value is refused, because "no runs" would read as an answer.
func Filter(f readback.RunFilter) (readback.RunFilter, error) {
	if f.Limit = cmp.Or(f.Limit, defaultLimit); f.Limit < 0 || f.Limit > maxLimit {
		return f, invalid("limit must be from 1 to %d", maxLimit)
	}
	if f.Verdict = strings.ToUpper(f.Verdict); f.Verdict != "" {
		if err := new(readback.Verdict).UnmarshalText([]byte(f.Verdict)); err != nil {
			return f, invalid("%v", err)
		}
	}
	states := []readback.State{readback.StateOpen, readback.StateVerifying, readback.StateFinished}
	if f.State != "" && !slices.Contains(states, f.State) {
		return f, invalid("state must be one of %q, not %.100q", states, f.State)
	}
	if f.Reason != "" && f.Reason.Meaning() == "" {
		return f, invalid("%.100q is not a reason why a source is unresolved, such as auth or unreachable", f.Reason)
	}
	return f, nil
}
