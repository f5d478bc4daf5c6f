package ledger

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync/atomic"

	"github.com/readback/readback/internal/record"
)

// recentCases is how many cases memory holds before it forgets those that the store has.
const recentCases = 8192

// caseTable holds the cases that the store may lack. Only the loop touches its maps.
type caseTable struct {
	staged map[string]bool
	recent map[string]recentCase
	// sweeps counts the times that cases were forgotten. A lookup that began before the last one may have missed them.
	sweeps atomic.Uint64
}

type recentCase struct {
	accepted bool
	// after is the journal's end before the commit that holds the case.
	after uint64
}

// storedCases is the store's answer about some cases, fetched outside the loop.
type storedCases struct {
	accepted map[string]bool
	sweeps   uint64
}

func (w *writer) lookUpCases(ctx context.Context, keys []string) (stored storedCases, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	stored.sweeps = w.cases.sweeps.Load()
	if stored.accepted, err = w.Store.Cases(ctx, keys); err != nil {
		w.Log.Warn("looking up negatives", "cause", err)
		return stored, errStoreAway
	}
	return stored, nil
}

func (c *caseTable) outdates(stored storedCases) bool { return c.sweeps.Load() != stored.sweeps }

func (c *caseTable) get(key string, stored storedCases) (accepted, seen bool) {
	if r, ok := c.recent[key]; ok {
		return r.accepted, true
	}
	accepted, seen = stored.accepted[key]
	return accepted, seen
}

func (t *tx) putCase(key string, accepted bool) {
	if t.cases.recent == nil {
		t.cases.recent, t.cases.staged = map[string]recentCase{}, map[string]bool{}
	}
	t.cases.recent[key], t.cases.staged[key] = recentCase{accepted, t.journal.last}, accepted
	t.size += 2 * len(key)
}

func (t *tx) sweepCases() {
	held := len(t.cases.recent)
	if held < recentCases {
		return
	}
	t.projector.mu.Lock()
	watermark := t.projector.watermark
	t.projector.mu.Unlock()
	maps.DeleteFunc(t.cases.recent, func(_ string, r recentCase) bool { return r.after < watermark })
	if len(t.cases.recent) < held {
		t.cases.sweeps.Add(1)
	}
}

func (c *caseTable) load(string, []byte) error { return errors.New("cases are looked up, not loaded") }

func (c *caseTable) stagedEntries(kind string) (entries []record.Entry, _ error) {
	for key, accepted := range c.staged {
		entries = append(entries, record.Entry{Kind: kind, Key: key, Body: strconv.AppendBool(nil, accepted)})
	}
	return entries, nil
}

func (c *caseTable) commit() { clear(c.staged) }
