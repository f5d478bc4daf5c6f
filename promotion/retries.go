package promotion

import (
	"slices"

	"github.com/readback/readback"
)

// Retry notes whether a run is between a REFUTED and its last attempt's verdict, before and after a receipt.
// [Account.Record] takes only the receipts that are final.
func (a *Account) Retry(c readback.Counting, was, is bool) {
	c.UndeclaredModel = "" // it may come to light meanwhile
	switch i := slices.Index(a.Retrying, c); {
	case is && !was && (c.Ordinal != 0 || c.Repeats != 0 || c.Other):
		a.Retrying = append(slices.Clip(a.Retrying), c)
	case was && !is && i >= 0:
		a.Retrying = slices.Concat(a.Retrying[:i], a.Retrying[i+1:])
	}
}

// Abandoned is the account as it would be if no run were tried again. Decisions rest on it,
// so attempts that are left can neither put off a DEMOTE nor hide a failure from a PROMOTE.
func (a *Account) Abandoned() *Account {
	if len(a.Retrying) == 0 {
		return a
	}
	worst := *a
	worst.Retrying = nil
	for _, c := range a.Retrying {
		worst.Record(c, "", nil, Outcome{Class: Failed})
	}
	return &worst
}

// NoteFirstAttempt takes in the first receipt of a run that may have several attempts.
func (o *Outcomes) NoteFirstAttempt(first Outcome) {
	o.FirstAttempts.Runs++
	first.countFalse(1, &o.FirstAttempts.FalseDone, &o.FirstAttempts.FalseInferred)
}

// Reopen takes a run out of plain counts and back among the unfinished, for its next attempt.
func (o *Outcomes) Reopen(c *readback.Counts, was Outcome) {
	tot(c, was, -1)
	c.Unfinished++
	o.copyCounts(*c)
}
