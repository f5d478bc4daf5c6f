package ledger

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
)

const (
	// slotPoll is how often the clock is looked at. A timer would sleep through a suspend or a step of the clock.
	slotPoll = 100 * time.Millisecond
	// maxOpenSlots keeps a schedule that outruns its sources from filling memory. Further slots are missed.
	maxOpenSlots = 100
	// slotKeyPrefix begins the key of every slot, and of no other run.
	slotKeyPrefix = "readback:"
)

// keepSlots opens the slots as they come due, until the term ends. A slow opening holds up only its own monitor.
func (w *term) keepSlots() error {
	var busy sync.Map
	for writer.Pause(w.Context(), slotPoll) {
		for _, name := range w.dueMonitors() {
			if _, already := busy.LoadOrStore(name, none{}); already {
				continue
			}
			w.Go(func() error {
				defer busy.Delete(name)
				if _, err := w.openSlot(w.Context(), slotRequest{Contract: name}); err != nil && w.Context().Err() == nil {
					w.Log.Warn("a slot is held up; trying again", "monitor", name, "cause", err)
					writer.Pause(w.Context(), time.Second)
				}
				return nil
			})
		}
	}
	return nil
}

func (w *term) dueMonitors() (names []string) {
	w.RLock()
	defer w.RUnlock()
	now := w.Now()
	for name, m := range w.monitors.entries.Committed() {
		if m.due(w.contracts.committedNamed(name), now) != nil {
			names = append(names, name)
		}
	}
	return names
}

// A slotRequest asks for a monitor's slot that is due or, with a nonce, for an extra one.
type slotRequest struct {
	Contract string
	// Nonce makes the request safe to repeat.
	Nonce string
	By    string
}

func (req slotRequest) key(slot *readback.Slot) string {
	if req.Nonce != "" {
		return slotKeyPrefix + string(readback.SlotExtra) + ":" + req.Nonce
	}
	return slotKeyPrefix + string(slot.Kind()) + ":" + slot.At.Format(time.RFC3339)
}

var opExtraSlot = define("extra_slot", func(ctx context.Context, w *term, req slotRequest) (*record.Record, error) {
	return w.openSlot(ctx, req)
})

// ExtraSlot opens a slot of a monitor now, outside its schedule.
func (l *Ledger) ExtraSlot(ctx context.Context, by readback.Token, name string) (*record.Record, error) {
	return opExtraSlot.Call(ctx, l.node, slotRequest{Contract: name, Nonce: secrets.RandomHex(8), By: by.Name})
}

// openSlot gives nil if no slot is due after all.
func (w *term) openSlot(ctx context.Context, req slotRequest) (*record.Record, error) {
	// A due slot needs no lookup: the monitor's mark moves past it in the commit that opens it, and never back.
	var handles []record.Handle
	if req.Nonce != "" {
		handles = append(handles, record.HandleOf(record.IDOf(req.Contract, req.key(nil))))
	}
	var read *startReading
	for {
		var unread *contract.Contract
		r, err := submit(ctx, w, handles, func(t *tx) (*record.Record, error) {
			r, existed, err := t.draftSlot(req)
			if r == nil || existed {
				return r, err
			}
			if c := t.contracts.of(r); (c.ReadsAtOpening() || !r.Unattended()) && !read.giveTo(r) {
				unread = c
				return r, nil
			}
			return r, t.putSlot(r)
		})
		if err != nil || unread == nil {
			return r, err
		}
		defer w.unsettled.hold(r.ID)()
		// A source that is unresolved here does not stop the slot: its receipt is how anyone learns of it.
		if read, err = w.readStart(ctx, unread, r); err != nil {
			return nil, err
		}
	}
}

var errTooManySlots = writer.Busy("too many of this monitor's slots are unfinished")

// draftSlot is draft for a slot. It first records the slots that were missed, so that they keep their place in the order.
func (t *tx) draftSlot(req slotRequest) (r *record.Record, existed bool, err error) {
	c := t.contracts.named(req.Contract)
	if c == nil {
		return nil, false, noSuchContract(req.Contract)
	}
	if err := t.monitors.recordMissed(t.Tx, c, slotGrace); err != nil {
		return nil, false, err
	}
	m, _ := t.monitors.entries.Get(c.Name)
	slot, by := m.due(c, t.Now), readback.Scheduler
	if req.Nonce != "" {
		if old := t.Run(record.IDOf(c.Name, req.key(nil))); old != nil {
			return old, true, nil
		}
		if c.Unloadable != nil {
			return nil, false, errUnloadable(c.Name, c.Unloadable)
		}
		if !hasSlots(c) {
			return nil, false, readback.Invalidf("contract %q is not a monitor: it has neither schedule nor watch", c.Name)
		}
		slot, by = &readback.Slot{At: t.Now, Extra: true}, req.By
	}
	if slot == nil {
		return nil, false, nil
	}
	if m.Unfinished >= maxOpenSlots {
		return nil, false, errTooManySlots
	}
	o := readback.Opening{Contract: c.Name, Key: req.key(slot), Agent: readback.Scheduler}
	if s := c.Schedule; s != nil {
		o.Params, o.Versions = s.Params, s.Versions
		if s.Agent != "" {
			o.Agent = s.Agent
		}
	}
	if o.Params, err = c.Params(o.Params); err != nil {
		return nil, false, readback.Invalidf("a slot takes its params from the contract's schedule: %v", err)
	}
	if err := t.admit(slotWork, readback.Token{}, by, len(o.Params)); err != nil {
		return nil, false, err
	}
	if r, err = t.newRecord(c, by, o); err != nil {
		return nil, false, err
	}
	r.Slot = slot
	if o.Agent == readback.Scheduler {
		r.State, r.Deadline = readback.StateVerifying, t.Now
	} else if c.Schedule != nil {
		// A slot that stayed open would hold up the next, and its read would take the next one's change.
		if next := c.Schedule.Timetable.Next(t.Now); next.Before(r.Deadline) {
			r.Deadline = next
		}
	}
	return r, false, nil
}

// putSlot stages a drafted slot. Its task is the slot itself, so it is never a repeat, and never done already.
func (t *tx) putSlot(r *record.Record) error {
	if r.Counting, _ = promotion.Place(t.families.opening(r)); r.Counting.Excluded == "" {
		t.families.begin(r, contract.StartToDo)
	}
	if err := t.putRun(r); err != nil {
		return err
	}
	if agent, live := t.tokens.liveAgent(r.Agent); live && authority.Covers(agent, r.Contract) {
		t.AfterCommit(func() { t.term.announcer.slot(agent, r) })
	}
	return nil
}

func checkNotSlotKey(key string) error {
	if strings.HasPrefix(key, slotKeyPrefix) {
		return readback.Invalidf("keys that begin with %q are for monitors' slots; claim a slot by its run's id", slotKeyPrefix)
	}
	return nil
}
