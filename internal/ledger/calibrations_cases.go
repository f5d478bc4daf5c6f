package ledger

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync/atomic"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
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

func (w *term) lookUpCases(ctx context.Context, keys []string) (stored storedCases, err error) {
	ctx, cancel := context.WithTimeout(ctx, writer.LookupTimeout)
	defer cancel()
	stored.sweeps = w.calibrations.cases.sweeps.Load()
	if stored.accepted, err = w.Store.Cases(ctx, keys); err != nil {
		w.Log.Warn("looking up negatives", "cause", err)
		return stored, writer.ErrStoreAway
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

func (cs *calibrations) putCase(t *writer.Tx, key string, accepted bool) {
	if cs.cases.recent == nil {
		cs.cases.recent, cs.cases.staged = map[string]recentCase{}, map[string]bool{}
	}
	cs.cases.recent[key], cs.cases.staged[key] = recentCase{accepted, t.JournalEnd()}, accepted
	t.Grow(2 * len(key))
}

func (cs *calibrations) sweepCases(t *writer.Tx) {
	held := len(cs.cases.recent)
	if held < recentCases {
		return
	}
	watermark := t.Watermark()
	maps.DeleteFunc(cs.cases.recent, func(_ string, r recentCase) bool { return r.after < watermark })
	if len(cs.cases.recent) < held {
		cs.cases.sweeps.Add(1)
	}
}

func (c *caseTable) Load(string, []byte) error { return errors.New("cases are looked up, not loaded") }

func (c *caseTable) Staged(kind string) (entries []record.Entry, _ error) {
	for key, accepted := range c.staged {
		entries = append(entries, record.Entry{Kind: kind, Key: key, Body: strconv.AppendBool(nil, accepted)})
	}
	return entries, nil
}

func (c *caseTable) Commit() { clear(c.staged) }
