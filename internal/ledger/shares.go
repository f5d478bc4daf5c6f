package ledger

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/telemetry"
)

// A run in memory counts against the share of the token that opened it. That is worked out from
// the runs themselves, so it holds through a restart and a takeover with nothing more stored.

// A level is how much of the memory cap a kind of work may fill, in percent.
type level int

const (
	// newWork stops first, so that the runs which are open can still be claimed.
	newWork  level = 80
	openWork level = 92
	// adminRoom is added for an admin.
	adminRoom level = 8
	// slotWork is bounded by the monitors that admins have made.
	slotWork level = 120
)

// smallRun is about the size of a record with no params and no output.
const smallRun = 1 << 10

var memoryRoom = admission.NewRoom(telemetry.LedgerMemory,
	"the ledger is holding as many unfinished and unstored runs as it can", "the unfinished and unstored runs, where an open run counts until it is claimed")

// admit refuses work that would add so many bytes to an opener's runs.
func (t *tx) admit(l level, by readback.Token, opener string, bytes int) error {
	total, held := t.Held(opener)
	// A small claim is how a run leaves memory, so having many runs is no reason to refuse one.
	if l == openWork && bytes <= smallRun {
		held = 0
	}
	if by.Role == readback.RoleAdmin {
		l += adminRoom
	}
	if !t.term.fits(l, total, held, bytes) {
		return memoryRoom.Refuse(t.term.Context(), int64(held))
	}
	return nil
}

func (w *term) fits(l level, total, held, bytes int) bool {
	return admission.Fits(int64(w.MaxMemory/100*int(l)), int64(total), int64(held), int64(smallRun+bytes))
}

var opCheckRoom = defineQuery("check_room", func(w *term, _ none) (none, error) {
	if total, _ := w.Held(""); !w.fits(newWork, total, 0, 0) {
		return none{}, readback.Unavailablef("the ledger is full of unfinished and unstored runs, so no agent can open another")
	}
	return none{}, nil
})

// CheckRoom fails unless there is a writer, and it would take an opening from a token that has no runs.
func (l *Ledger) CheckRoom(ctx context.Context) error {
	_, err := opCheckRoom.Call(ctx, l.node, none{})
	return err
}
