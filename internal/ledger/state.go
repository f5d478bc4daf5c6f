package ledger

import (
	"log/slog"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/receipts"
)

// state is all that the ledger knows besides the runs, by subject. A subject owns its
// tables, and points to the subjects that it needs, which are all listed above it.
type state struct {
	tokens       tokens
	contracts    contracts
	log          signedLog
	calibrations calibrations
	families     families
	monitors     monitors

	cursors  writer.Table[record.Cursor] // by follower
	senders  writer.Table[senderEntry]   // by token name
	erasures writer.Table[erasures]      // one row
	sweeps   writer.Table[sweeps]        // one row
}

func newState(firstKey *receipts.Signer, a announcer, log *slog.Logger) *state {
	s := new(state)
	s.log.first = firstKey
	s.families = families{tokens: &s.tokens, contracts: &s.contracts, log: &s.log, calibrations: &s.calibrations, announcer: a, warn: log.Warn}
	s.monitors = monitors{contracts: &s.contracts, log: &s.log, families: &s.families}
	return s
}

// Tables names each table as the journal and the store know it.
func (s *state) Tables() writer.Tables {
	return writer.Tables{
		"token": &s.tokens,

		"contract":         &s.contracts.versions,
		"current_contract": &s.contracts.current,

		"counters":      &s.log.counters,
		record.TreeKind: &s.log.tree,
		"key":           &s.log.keys,
		"signing":       &s.log.signing,
		"rotation":      &s.log.rotations,

		record.CaseKind: &s.calibrations.cases,
		"calibrated":    &s.calibrations.totals,
		"replayed":      &s.calibrations.replayed,

		"registration": &s.families.registrations,
		"progress":     &s.families.progress,
		"in_force":     &s.families.inForce,
		"tally":        &s.families.tallies,
		"trust":        &s.families.trust,
		"pair":         &s.families.pairs,

		"monitor":  &s.monitors.entries,
		"baseline": &s.monitors.baselines,

		"cursor":            &s.cursors,
		"sender":            &s.senders,
		record.ErasuresKind: &s.erasures,
		"sweeps":            &s.sweeps,
	}
}
