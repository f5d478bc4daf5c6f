package ledger

import (
	"context"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
)

// A key names one run of its contract. But to refuse a key is to say that it is in use, which for a sensitive run is content.
// So a token that may not know of such a run gets one of its own under the same key, and the ids of both are veiled.

// handlesOf gives the runs that an opening may meet.
func (w *term) handlesOf(req openRequest) []record.Handle {
	o := req.Opening
	handles := []record.Handle{record.HandleOf(record.IDOf(o.Contract, o.Key))}
	if o.Parent != "" {
		handles = append(handles, record.HandleOf(o.Parent))
	}
	w.RLock()
	defer w.RUnlock()
	// A run in memory that has the plain id spares the store any question about that handle.
	if w.SealedWith() != "" {
		handles = append(handles, record.HandleOf(w.ContentKey.VeiledID(o.Contract, o.Key, req.By.Name)))
	}
	return handles
}

// runOfKey gives the run that an opening repeats or clashes with, if any. Taken says that a run which it must not learn of has the plain id.
func (t *tx) runOfKey(by readback.Token, o readback.Opening) (found *record.Record, taken bool) {
	id := record.IDOf(o.Contract, o.Key)
	for _, r := range t.RunsBy(record.HandleOf(id)) {
		switch {
		case !r.HasName(id):
		case r.OpenedBy == by.Name:
			return r, false
		// The agent that a run was opened for was told of it.
		case !r.Sensitive || authority.Granted(by, r.Contract) || r.Agent == by.Name:
			found = r
		case r.ID == id:
			taken = true
		}
	}
	return found, taken
}

// veiledRun gives the one run that a token may read among those whose contract and key stand for the id.
func (w *term) veiledRun(ctx context.Context, by readback.Token, id readback.RunID) (*record.Record, error) {
	w.RLock()
	some := w.SealedWith() != ""
	w.RUnlock()
	name := record.HandleOf(id)
	if !some || !w.MayHave(name) {
		return nil, authority.NoSuchRun(by, id)
	}
	// A run leaves memory only once the store has it, so this order misses none.
	records := w.InMemoryBy(name)
	stored, err := w.Store.Find(ctx, []record.Handle{name})
	if err != nil {
		return nil, err
	}
	var readable []readback.RunID
	for _, r := range append(records, stored...) {
		if r.HasName(id) && authority.CanRead(by, &r.Run) {
			readable = append(readable, r.ID)
		}
	}
	slices.Sort(readable)
	switch readable = slices.Compact(readable); len(readable) {
	case 0:
		return nil, authority.NoSuchRun(by, id)
	case 1:
		return w.Record(ctx, readable[0])
	}
	ids := make([]string, len(readable))
	for i, id := range readable {
		ids[i] = string(id)
	}
	return nil, readback.Conflictf("several tokens opened a run under that key; name one by its id: %s", strings.Join(ids, ", "))
}
