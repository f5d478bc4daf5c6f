package ledger

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/writer"
)

const (
	// flushLead is how long before its claim an agent may flush from inside a span that is still open.
	flushLead = 2 * time.Second
	// The store is asked for an account again after as long as has passed so far, within these bounds.
	firstLookAfter = 100 * time.Millisecond
	longestLook    = 2 * time.Second
)

// A senderEntry is what has gone wrong with one token's spans, where no run could take note of it.
type senderEntry struct {
	// RefusedAt is when spans were last refused.
	RefusedAt time.Time `json:"refused_at,omitzero"`
	// Strayed is set for good once a forbidden effect has named a run that was not open, or not of its trace.
	Strayed bool `json:"strayed,omitzero"`
}

// needsAccount is false for a monitor's run that has no agent to give one.
func needsAccount(r *record.Record, c *contract.Contract) bool {
	return c.NeedsAccount() && !r.Unattended()
}

// isFinal tells the gaps that no further span can close.
func isFinal(a readback.Account) bool {
	return a == readback.AccountUnnamed || a == readback.AccountUnread || a == readback.AccountRefused
}

// SpansLost notes that spans of a sender were refused. Nothing says which of its runs they were of, so it counts against all that are under way.
func (l *Ledger) SpansLost(ctx context.Context, sender readback.Token) error {
	_, err := opSpansLost.Call(ctx, l.node, sender.Name)
	return err
}

var opSpansLost = define("spans_lost", func(ctx context.Context, w *term, sender string) (none, error) {
	return submit(ctx, w, nil, func(t *tx) (none, error) {
		if id, ok := readback.CapabilityRun(sender); ok {
			if r := t.Run(id); r != nil {
				return none{}, t.noteGap(r, readback.AccountRefused)
			}
			return none{}, nil
		}
		entry, _ := t.senders.Get(sender)
		entry.RefusedAt = t.Now
		t.senders.Put(sender, entry)
		return none{}, nil
	})
})

// noteGap keeps the first final gap of a run that needs an account. It takes a VERIFIED back.
func (t *tx) noteGap(r *record.Record, gap readback.Account) error {
	if !needsAccount(r, t.contracts.of(r)) || isFinal(r.Account) {
		return nil
	}
	return t.putGap(r, gap)
}

func (t *tx) putGap(r *record.Record, gap readback.Account) error {
	next := r.Revise()
	if !isFinal(r.Account) {
		next.Account = gap
	}
	if r.State != readback.StateFinished || r.MayRetry() {
		return t.putRun(next)
	}
	if *r.Verdict != readback.Verified {
		if r.Phase() != readback.StateFinished { // it is being read again
			return t.putRun(next)
		}
		return nil
	}
	next.Cause = readback.CauseUnobserved
	superseding, err := t.log.sign(next, t.contracts.of(next), readback.Unknown, t.Now)
	if err != nil {
		return err
	}
	return t.issue(superseding)
}

// errUnaccounted means that the checks passed, and that the account may still come.
var errUnaccounted = errors.New("the agent's account has not come yet")

// awaitAccount pauses before the next look for it. It fails when ctx ends.
func (v *verification) awaitAccount(ctx context.Context) bool {
	v.readings.remove(v)
	left := v.accountBy.Sub(v.Now())
	return writer.Sleep(ctx, v.Clock, min(max(v.contract.Within-left, firstLookAfter), longestLook, left))
}

// storedSpans is what the store has of a run's account.
type storedSpans struct {
	groups []record.SpanGroup
	// named has the runs that forbidden effects in its trace name, where they exist.
	named map[readback.RunID]*record.Record
}

// storedSpansOf asks the store only if it may know more than the run's record does.
func (v *verification) storedSpansOf(ctx context.Context, r *record.Record) (stored storedSpans, err error) {
	bears := len(v.contract.Forbid) > 0 || v.contract.HasAllow()
	_, strayed := v.troubleOf(r)
	if !needsAccount(r, v.contract) && !r.TraceGiven && (!bears || !strayed) {
		return stored, nil
	}
	var id readback.RunID
	if bears {
		id = r.ID
	}
	if stored.groups, err = v.account(ctx, id, r.TraceID); err != nil {
		return stored, err
	}
	var ids []string
	for _, g := range stored.groups {
		if g.Run != "" && g.Run != r.ID && convictedBy(r, g.Sighting, v.contract) {
			ids = append(ids, string(g.Run))
		}
	}
	if len(ids) > 0 {
		stored.named, err = v.RecordsOf(ctx, ids)
	}
	return stored, err
}

// troubleOf sums up the entries of the senders that speak for a run.
func (w *term) troubleOf(r *record.Record) (refusedAt time.Time, strayed bool) {
	w.RLock()
	defer w.RUnlock()
	for name, entry := range w.senders.Committed() {
		if authority.SpeaksFor(w.tokens.Committed()[name].Token, &r.Run) {
			if strayed = strayed || entry.Strayed; entry.RefusedAt.After(refusedAt) {
				refusedAt = entry.RefusedAt
			}
		}
	}
	return refusedAt, strayed
}

// withAccount turns a VERIFIED into UNKNOWN if the account has a gap, or gives [errUnaccounted] while that may still close.
func (v *verification) withAccount(ctx context.Context, next *record.Record, j readback.Judgement) (readback.Judgement, error) {
	stored, err := v.storedSpansOf(ctx, next)
	if err != nil {
		return j, err
	}
	switch v.takeAccount(next, stored); {
	case j.Verdict != readback.Verified || !next.Account.Gap() || next.Convicted():
	case !isFinal(next.Account) && v.Now().Before(v.accountBy):
		return j, errUnaccounted
	default:
		j.Verdict, j.Cause = readback.Unknown, readback.CauseUnobserved
	}
	return j, nil
}

// takeAccount adds the stored effects to an unstaged revision, and sets its account.
func (v *verification) takeAccount(next *record.Record, stored storedSpans) {
	var own []record.SpanGroup
	stray := false
	v.RLock()
	for _, g := range stored.groups {
		sender := senderOf(g.Sender, v.tokens.Committed()[g.Sender].Token)
		if owns(next, g.Sighting, sender) {
			own = append(own, g)
			witness(next, g.Sighting, v.contract)
		}
		stray = stray || doubts(next, g.Sighting, sender, stored.named[g.Run], v.contract)
	}
	v.RUnlock()
	if !isFinal(next.Account) {
		next.Account = ""
		if needsAccount(next, v.contract) {
			next.Account = v.accountOf(next, own, stored.groups)
		}
		if stray && !isFinal(next.Account) {
			next.Account = readback.AccountStray
		}
	}
}

func (v *verification) accountOf(r *record.Record, own, all []record.SpanGroup) readback.Account {
	// The work may have begun before the opening, by as much as its spans say.
	began := r.OpenedAt
	for _, g := range own {
		if g.Gap != "" {
			return g.Gap
		}
		if slices.ContainsFunc(g.Names, v.contract.Resembles) {
			return readback.AccountUnnamed
		}
		if r.TraceGiven && g.Start.Unix() > 0 && g.Start.Before(began) {
			began = g.Start
		}
	}
	switch refusedAt, _ := v.troubleOf(r); {
	case r.Verdict == nil && !refusedAt.Before(began): // a later refusal is of other work
		return readback.AccountRefused
	case !accountsForAttempt(r, own):
		return readback.AccountMissing
	case lacksParent(r, own, all) && !flushedForClaim(r, own):
		return readback.AccountPartial
	}
	return readback.AccountGiven
}

// accountsForAttempt reports whether a span or an entry has come since the attempt before, which says nothing of this one.
func accountsForAttempt(r *record.Record, own []record.SpanGroup) bool {
	var since time.Time
	if n := len(r.EarlierAttempts()); n > 0 {
		since = r.Receipts[n-1].IssuedAt
	}
	return slices.ContainsFunc(own, func(g record.SpanGroup) bool { return !g.LastReceived.Before(since) }) ||
		slices.ContainsFunc(r.EffectLog, func(e readback.JournalEntry) bool { return !e.At.Before(since) })
}

// lacksParent reports whether one of the run's spans has a parent that the agent should have sent, and has not.
// A parent ends after its children, so it is the first thing that an exit without a flush loses.
func lacksParent(r *record.Record, own, all []record.SpanGroup) bool {
	type spanKey struct {
		trace string
		id    uint64
	}
	present := map[spanKey]bool{{r.TraceID, rootSpan(r)}: true}
	for _, g := range all {
		for _, id := range g.IDs {
			present[spanKey{g.TraceID, id}] = true
		}
	}
	return slices.ContainsFunc(own, func(g record.SpanGroup) bool {
		missing := func(parent uint64) bool { return !present[spanKey{g.TraceID, parent}] }
		// A trace that Readback did not start may go back to callers who send it nothing.
		startedHere := g.TraceID == r.TraceID && !r.TraceGiven
		return slices.ContainsFunc(g.Parents, missing) || startedHere && slices.ContainsFunc(g.RemoteParents, missing)
	})
}

// rootSpan is the span id in the run's traceparent. No span is stored for it.
func rootSpan(r *record.Record) (id uint64) {
	if parts := strings.Split(r.Traceparent, "-"); len(parts) > 2 {
		id, _ = strconv.ParseUint(parts[2], 16, 64) // Readback wrote it
	}
	return id
}

// flushedForClaim reports whether an agent that is still running delivered spans as it claimed, or since.
// An exporter sends all that has ended, so a parent that is missing then is one that the claim was made in.
func flushedForClaim(r *record.Record, own []record.SpanGroup) bool {
	return r.Claim != nil && !r.Claim.Exited && slices.ContainsFunc(own, func(g record.SpanGroup) bool {
		return !g.LastReceived.Before(r.Claim.At.Add(-flushLead))
	})
}
