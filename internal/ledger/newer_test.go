package ledger_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/writer"
)

// asNewer stops the writer, and adds a member to a run's record and to some entries as a newer server might have.
func (g *rig) asNewer(member string, r *record.Record, entries ...record.Entry) {
	g.eventually("the projection", func() bool { return g.Sync(g.t.Context()) == nil })
	g.stop()
	with := func(object []byte) []byte { return slices.Concat([]byte("{"+member+","), object[1:]) }
	var events record.Events
	if r != nil {
		// The row's columns come from the record, and its text from the bytes that it was read from.
		next := r.Revise()
		check(next.Encode(record.ContentKey{}))
		readable := strings.Repeat(" ", len(member)+1)
		text := append(slices.Clone(next.Bytes()), readable...)
		events.Runs = append(events.Runs, must.Get(record.Decode(text)))
		copy(text, with(next.Bytes()))
	}
	for _, e := range entries {
		e.Body = with(e.Body)
		events.Entries = append(events.Entries, e)
	}
	check(g.store.Project(g.t.Context(), must.Get(g.store.Watermark(g.t.Context())), events))
}

func (g *rig) entry(kind, key string) record.Entry {
	g.eventually("the projection", func() bool { return g.Sync(g.t.Context()) == nil })
	all := must.Get(g.store.Entries(g.t.Context()))
	return all[slices.IndexFunc(all, func(e record.Entry) bool { return e.Kind == kind && e.Key == key })]
}

func TestDataOfANewerServer(t *testing.T) {
	const later, tooNew = `"later":{"a":[1]}`, `"stored_version":2`
	g := newRig(t)
	kept := g.want(must.Get(g.claim(opening("job", "kept"))), readback.Verified)
	r := must.Get(g.open(opening("job", "open")))

	g.asNewer(later, r, g.entry("token", other.Name))
	g.restart()
	r = g.want(must.Get(g.claim(opening("job", "open"))), readback.Verified)
	must.Get(g.RevokeToken(t.Context(), other.Name))
	token := g.entry("token", other.Name)
	if !bytes.Contains(token.Body, []byte(later)) || !bytes.Contains(token.Body, []byte("revoked_at")) {
		t.Errorf("the revoked token is stored as %s", token.Body)
	}
	g.evict(r)
	if r = g.get(r); !bytes.Contains(r.Bytes(), []byte(later)) || len(r.Receipts) != 1 {
		t.Errorf("the finished run is stored as %s", r.Bytes())
	}

	g.asNewer(tooNew, r)
	g.restart()
	_, err := g.claim(opening("job", "open"))
	if p, ok := errors.AsType[*readback.Problem](err); !ok || !p.Temporary() || !strings.Contains(p.Detail, "Upgrade Readback") {
		t.Errorf("a claim of a run that is too new gives %v", err)
	}
	g.want(must.Get(g.claim(opening("job", "kept"))), *kept.Verdict)

	g.asNewer(tooNew, nil, token)
	if err := g.newLedger("first", g.store).Run(t.Context()); !errors.Is(err, writer.ErrUnusable) || !errors.Is(err, record.ErrTooNew) {
		t.Errorf("a takeover of an entry that is too new gives %v", err)
	}
}
