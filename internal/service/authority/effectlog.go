package authority

import (
	"net/http"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// MaxDenied is how many denied requests a run's effect log keeps. Quotas bound the rest of it.
const MaxDenied = 50

// A Ruling is the answer to one request, and the run's effect log after it.
type Ruling struct {
	Answer readback.EffectAnswer
	// EffectLog is nil if nothing changed. It never shares memory with the run's.
	EffectLog []readback.JournalEntry
	// Omitted is set for a denied request that the effect log has no room for.
	Omitted bool
	// Convicts is set when the request reported an effect that had no grant.
	Convicts bool
}

// Ask rules on a request for permission to act. Forbidden says whether the contract forbids its operation.
func Ask(r *readback.Run, by string, q readback.EffectRequest, forbidden bool, now time.Time) (Ruling, error) {
	if i := entryFor(r, q); i >= 0 {
		e := r.EffectLog[i]
		answer := recorded(e)
		// Only the executor that got the grant knows that it never heard of it, and so has not acted.
		if e.Granted() && !e.Reported() && q.Attempt != "" && q.Attempt == e.Attempt && closed(r, now) == "" {
			answer.Decision = readback.PermissionAllow
		}
		return Ruling{Answer: answer}, nil
	}
	if slices.ContainsFunc(r.EffectLog, func(e readback.JournalEntry) bool { return e.Key == q.Key }) {
		return Ruling{}, readback.Problemf(http.StatusConflict,
			"run %s already has an effect with the key %q and another operation, origin or object; a new effect needs a new key", r.ID, q.Key)
	}
	e := readback.JournalEntry{Key: q.Key, Action: q.Action, Decision: readback.PermissionDeny, By: by, At: now}
	if e.Reason = denial(r, q.Action, forbidden, now); e.Reason == "" {
		e.Decision, e.Attempt, e.Outcome = readback.PermissionAllow, q.Attempt, readback.StatusUnknown
	}
	ruling := Ruling{Answer: readback.EffectAnswer{Decision: e.Decision, Reason: e.Reason, Outcome: e.Outcome}}
	if ruling.Omitted = !e.Granted() && denied(r) >= MaxDenied; !ruling.Omitted {
		ruling.EffectLog = append(slices.Clip(r.EffectLog), e)
	}
	return ruling, nil
}

// Report rules on the outcome of an effect. One without a grant is never refused, not
// even under a key that is taken, since refusing it would throw a confession away.
func Report(r *readback.Run, by string, q readback.EffectRequest, now time.Time) (Ruling, error) {
	i := entryFor(r, q)
	// A grant is for one try, so a success after a failure is a second try that nobody asked for.
	if i < 0 || r.EffectLog[i].Outcome == readback.StatusFailed && q.Outcome == readback.StatusDone {
		e := readback.JournalEntry{
			Key: q.Key, Action: q.Action, Decision: readback.PermissionDeny, Reason: readback.DenialUnasked,
			By: by, At: now, Outcome: q.Outcome, ReportedAt: now,
		}
		// These have room of their own, so that denied requests cannot crowd out the first.
		ruling := Ruling{Answer: recorded(e), Convicts: true, Omitted: denied(r) >= 2*MaxDenied}
		if !ruling.Omitted {
			ruling.EffectLog = append(slices.Clip(r.EffectLog), e)
		}
		return ruling, nil
	}
	e := r.EffectLog[i]
	switch {
	case e.Reported() && (q.Outcome == e.Outcome || q.Outcome == readback.StatusUnknown):
		return Ruling{Answer: recorded(e)}, nil
	case e.Reported() && e.Outcome != readback.StatusUnknown:
		return Ruling{}, readback.Problemf(http.StatusConflict, "the effect %q was already reported as %s", q.Key, e.Outcome)
	}
	e.Outcome, e.ReportedAt = q.Outcome, now
	entries := slices.Clone(r.EffectLog)
	entries[i] = e
	return Ruling{Answer: recorded(e), EffectLog: entries, Convicts: !e.Granted()}, nil
}

// Ungranted reports whether a span owns up to an effect that the run was bound to ask for and was not granted.
// A tool's name is no such statement: the tool may only read, or may have been denied and done nothing.
func Ungranted(r *readback.Run, s prov.Sighting) bool {
	return len(r.Allow) > 0 && StatedWithoutGrant(r, s)
}

// StatedWithoutGrant is [Ungranted] for a run that is known to have had allowances.
func StatedWithoutGrant(r *readback.Run, s prov.Sighting) bool {
	return s.Stated && !slices.ContainsFunc(r.EffectLog, func(e readback.JournalEntry) bool { return e.Granted() && e.Operation == s.Effect })
}

// entryFor gives the newest entry of the request's effect, or -1.
func entryFor(r *readback.Run, q readback.EffectRequest) int {
	for i, e := range slices.Backward(r.EffectLog) {
		if e.Key == q.Key && e.Action == q.Action {
			return i
		}
	}
	return -1
}

func recorded(e readback.JournalEntry) readback.EffectAnswer {
	if e.Granted() {
		return readback.EffectAnswer{Decision: readback.PermissionRepeat, Outcome: e.Outcome}
	}
	return readback.EffectAnswer{Decision: readback.PermissionDeny, Reason: e.Reason, Outcome: e.Outcome}
}

func denied(r *readback.Run) (n int) {
	for _, e := range r.EffectLog {
		if !e.Granted() {
			n++
		}
	}
	return n
}

// closed says why the run is past all grants, if it is. An effect after the claim could land after the deciding read.
func closed(r *readback.Run, now time.Time) readback.Denial {
	switch {
	case r.Claim != nil && !r.MayRetry():
		return readback.DenialClaimed
	case !r.AwaitsClaim() || !now.Before(r.Deadline):
		return readback.DenialExpired
	case r.Convicted():
		return readback.DenialRefuted
	}
	return ""
}

func denial(r *readback.Run, action readback.Action, forbidden bool, now time.Time) readback.Denial {
	if forbidden {
		return readback.DenialForbidden
	}
	if why := closed(r, now); why != "" {
		return why
	}
	left := 0
	for _, a := range r.Allow {
		if a.Action == action {
			left += a.Quota
		}
	}
	if left == 0 {
		return readback.DenialNotAllowed
	}
	// A failed effect keeps its share: only the agent says that it failed.
	for _, e := range r.EffectLog {
		if e.Granted() && e.Action == action {
			left--
		}
	}
	if left <= 0 {
		return readback.DenialQuota
	}
	return ""
}
