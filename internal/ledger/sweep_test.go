package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/testkit/must"
)

// large is a body that does not fit a record.
func large(state string) string {
	return fmt.Sprintf(`{"state":%q,"padding":%q}`, state, strings.Repeat("x", 40<<10))
}

func (g *rig) pieces() (digests []string) {
	for _, stored := range must.Get(g.store.StoredEvidence(g.t.Context(), time.Time{}, time.Now().Add(time.Hour), "", 100)) {
		digests = append(digests, stored.Digest)
	}
	slices.Sort(digests)
	return digests
}

func (g *rig) sweepAll() { check(g.Sweep(g.t.Context(), time.Now().Add(2*time.Second))) }

func TestTheEvidenceOfARetriedReadIsSweptAndNoOther(t *testing.T) {
	reviewer := readback.Token{Name: "reviewer", Role: readback.RoleAdmin, Grants: []string{"slow"}}
	for name, settings := range map[string]string{"plain": "", "sensitive": "sensitive: true\n"} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, func(g *rig) { g.contentKey = must.Get(record.LoadContentKey(make([]byte, secrets.KeySize))) })
			g.apply("slow", settings+"settle: 0s\nwithin: 1m\n")
			g.bodies.Store("a", large("to do"))
			must.Get(g.open(opening("slow", "a")))
			g.bodies.Store("a", large("pending"))
			r := must.Get(g.claim(opening("slow", "a")))
			g.waitingAfter(2)
			never := blob.Part{Run: record.IDOf("slow", "never opened"), Digest: "d", Data: []byte("x")}
			check(g.store.PutPart(t.Context(), never))

			check(g.Sweep(t.Context(), time.Now().Add(-time.Minute)))
			if got := g.pieces(); len(got) != 3 {
				t.Fatalf("young evidence was swept, leaving %v", got)
			}
			g.sweepAll()
			if got := g.pieces(); len(got) != 2 || slices.Contains(got, never.Digest) {
				t.Fatalf("got %v, want only the two readings of the run that is still being read", got)
			}

			g.bodies.Store("a", large("done"))
			g.advance(time.Second)
			r = g.want(r, readback.Verified)
			g.bodies.Store("a", large("wrong"))
			must.Get(g.Review(t.Context(), reviewer, r.ID, rpc.ReviewRequest{Action: readback.ReviewReread}))
			r = g.want(r, readback.Verified, readback.Refuted)
			g.evict(r)
			g.restart()
			g.sweepAll()

			kept := slices.Concat(r.Start, r.SourcesOf(1), r.Sources)
			if got := g.pieces(); len(kept) != 3 || len(got) != 3 {
				t.Fatalf("%d readings are kept, with the pieces %v; want the opening's and each receipt's", len(kept), got)
			}
			must.Get(r.WithValues(t.Context(), g.store, kept))
		})
	}
}
