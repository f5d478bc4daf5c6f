package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
)

const (
	// slotGrace is how late a slot may open. It covers a restart or a failover.
	slotGrace = 5 * time.Minute
	// recentSlots is how many of a monitor's slots are kept at hand. Older ones are among the runs and in the log.
	recentSlots = 60
	// planningYears is how far ahead an earliest date is looked for.
	planningYears = 20
)

// monitors owns how far each monitor has come, and what its next slot is compared with.
type monitors struct {
	entries   writer.Table[monitorEntry]   // by contract name
	baselines writer.Table[readback.RunID] // by baselineKey

	contracts *contracts
	log       *signedLog
	families  *families
}

// A monitorEntry is how far a monitor has come. It belongs to the contract's name, and outlasts edits.
type monitorEntry struct {
	// Through only moves on. Every slot up to it was opened or recorded as missed.
	Through time.Time `json:"through"`
	// CatchUp is the last missed slot, until a read has followed it.
	CatchUp    time.Time `json:"catch_up,omitzero"`
	Unfinished int       `json:"unfinished,omitzero"`
	// Recent has the newest first.
	Recent []rpc.RecentSlot `json:"recent,omitempty"`
}

func hasSlots(c *contract.Contract) bool { return c.Schedule != nil || c.IsMonitor() }

func (m *monitorEntry) due(c *contract.Contract, now time.Time) *readback.Slot {
	if c.Schedule == nil {
		return nil
	}
	if at := c.Schedule.Timetable.Next(m.Through); !at.After(now) {
		return &readback.Slot{At: at}
	}
	if !m.CatchUp.IsZero() {
		return &readback.Slot{At: m.CatchUp, CatchUp: true}
	}
	return nil
}

func (m *monitorEntry) add(s rpc.RecentSlot) {
	m.Recent = append([]rpc.RecentSlot{s}, m.Recent[:min(len(m.Recent), recentSlots-1)]...)
}

// recordMissed logs, as one leaf, every slot that is due but the last, and that too unless it is within the grace.
func (ms *monitors) recordMissed(t *writer.Tx, c *contract.Contract, grace time.Duration) error {
	if c == nil || c.Schedule == nil {
		return nil
	}
	m, _ := ms.entries.Get(c.Name)
	span := c.Schedule.Timetable.Between(m.Through, t.Now)
	if span.Count > 0 && t.Now.Sub(span.Last) < grace {
		span = c.Schedule.Timetable.Between(m.Through, span.Last.Add(-time.Nanosecond))
	}
	if span.Count == 0 {
		return nil
	}
	missed := readback.MissedSlots{
		Family: c.Family, Tuple: readback.Tuple{Contract: c.Name, ContractDigest: c.Digest, Versions: c.Schedule.Versions, Semantics: contract.Semantics},
		Count: span.Count, First: span.First, Last: span.Last, RecordedAt: t.Now, Leaf: ms.log.count().Leaves,
	}
	leaf := record.Leaf{Kind: record.LeafMissed}
	leaf.Registration, missed.Counting = ms.families.nextPlace(c.Family, missed.Tuple)
	var err error
	if leaf.Bundle, err = ms.log.signer().SignMissed(missed); err != nil {
		return err
	}
	ms.log.append(t, leaf)
	ms.families.countMissed(leaf.Registration, span.Count)
	m.Through, m.CatchUp = span.Last, span.Last
	m.add(rpc.RecentSlot{Kind: readback.SlotMissed, At: span.First, Missed: span.Count, Last: span.Last})
	ms.entries.Put(c.Name, m)
	return nil
}

// reschedule comes before a contract's new version takes over. The old one answers for the slots that were
// due under it, so an edit hides no outage; a new timetable begins now, and so reaches no slot in the past.
func (ms *monitors) reschedule(t *writer.Tx, next *contract.Contract) error {
	old := ms.contracts.named(next.Name)
	if old != nil && old.Schedule != nil && next.Schedule != nil &&
		old.Schedule.Cron == next.Schedule.Cron && old.Schedule.Timezone == next.Schedule.Timezone {
		return ms.recordMissed(t, old, slotGrace)
	}
	if err := ms.recordMissed(t, old, 0); err != nil {
		return err
	}
	m, known := ms.entries.Get(next.Name)
	if t.Now.After(m.Through) {
		m.Through = t.Now
	}
	if next.Schedule == nil {
		m.CatchUp = time.Time{}
	}
	if known || hasSlots(next) {
		ms.entries.Put(next.Name, m)
	}
	return nil
}

// followSlot takes a new or revised slot into its monitor's entry.
func (ms *monitors) followSlot(old, r *record.Record) {
	if r.Slot == nil || old != nil && old.State == r.State && len(old.Receipts) == len(r.Receipts) {
		return
	}
	m, _ := ms.entries.Get(r.Contract)
	s := rpc.RecentSlot{Kind: r.Slot.Kind(), At: r.Slot.At, Run: r.ID, State: r.State, Verdict: r.Verdict}
	if r.Change != nil {
		s.Change = &r.Change.Result
	}
	if old == nil {
		m.Unfinished++
		m.add(s)
		if s.Kind != readback.SlotExtra {
			m.Through, m.CatchUp = slices.MaxFunc([]time.Time{m.Through, s.At}, time.Time.Compare), time.Time{}
		}
	} else if i := slices.IndexFunc(m.Recent, func(s rpc.RecentSlot) bool { return s.Run == r.ID }); i >= 0 {
		m.Recent = slices.Clone(m.Recent)
		m.Recent[i] = s
	}
	if old != nil && len(old.Receipts) == 0 && len(r.Receipts) > 0 {
		m.Unfinished--
	}
	ms.entries.Put(r.Contract, m)
}

// towardsGate is 1 for a complete scheduled run: it counts, read every source whole, and was definite.
func towardsGate(r *record.Record) int {
	if r == nil || r.Slot == nil || r.Counting.Ordinal == 0 {
		return 0
	}
	if class := r.Class(); class == nil || *class == promotion.Unknown || slices.ContainsFunc(r.Sources, func(e readback.Evidence) bool { return !e.Resolved }) {
		return 0
	}
	return 1
}

// scheduledAs reports whether the contract's slots are worked under these versions.
func scheduledAs(c *contract.Contract, versions readback.Versions) bool {
	return c.Schedule != nil && maps.Equal(c.Schedule.Versions, versions)
}

// earliest is the first slot that could promote a registration, or zero if it does not depend on slots.
func (w *term) earliest(s readback.Standing) time.Time {
	w.RLock()
	c := w.contracts.versions.Committed()[s.ContractDigest].compiled()
	w.RUnlock()
	slots := 0
	for _, m := range s.Missing {
		if m.Kind == promotion.NeedRuns || m.Kind == promotion.NeedScheduled {
			slots = max(slots, m.Amount)
		}
	}
	if slots == 0 || !scheduledAs(c, s.Versions) {
		return time.Time{}
	}
	now := w.Now()
	if at, found := c.Schedule.Timetable.Nth(now, slots, now.AddDate(planningYears, 0, 0)); found {
		return at
	}
	return time.Time{}
}

var opMonitors = defineQuery("monitors", func(w *term, _ none) (monitors []rpc.Monitor, _ error) {
	for _, name := range slices.Sorted(maps.Keys(w.monitors.entries.Committed())) {
		m, c := w.monitors.entries.Committed()[name], w.contracts.committedNamed(name)
		if !hasSlots(c) && c.Unloadable == nil && len(m.Recent) == 0 {
			continue
		}
		monitor := rpc.Monitor{Contract: name, ContractDigest: c.Digest, Family: c.Family, Slots: m.Recent}
		if s := c.Schedule; s != nil {
			monitor.Cron, monitor.Timezone, monitor.Agent, monitor.Next = s.Cron, s.Timezone, s.Agent, s.Timetable.Next(m.Through)
			if agent, err := w.tokens.Committed()[s.Agent].live(); s.Agent != "" && (err != nil || !authority.CanUse(agent, readback.ToolSubmitClaim) || !authority.Covers(agent, name)) {
				monitor.Problem = fmt.Sprintf("agent %q is not a live token that may claim, so each slot waits for its deadline", s.Agent)
			}
		}
		if c.Unloadable != nil {
			monitor.Problem = errUnloadable(name, c.Unloadable).Error()
		}
		monitors = append(monitors, monitor)
	}
	return monitors, nil
})

// Monitors lists the contracts that have slots, or have had them, by name.
func (l *Ledger) Monitors(ctx context.Context) ([]rpc.Monitor, error) {
	return opMonitors.Call(ctx, l.node, none{})
}
