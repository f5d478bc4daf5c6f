package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
)

type contractEntry struct {
	readback.Contract
	Body *contract.Stored `json:"body"`
	// Reverts counts the times that this version came back after another.
	Reverts int `json:"reverts,omitzero"`
	// Returns has who brought it back and when, for the latest of those times.
	Returns []readback.Application `json:"returns,omitempty"`
}

var opApplyContract = defineCommand("apply_contract", func(t *tx, e contractEntry) (readback.Contract, error) {
	if old, known := t.contracts.get(e.Digest); known {
		if digest, _ := t.current.get(e.Name); digest == e.Digest {
			return old.Contract, nil
		}
		e = old.returned(e.AppliedBy, t.now)
	} else {
		e.AppliedAt = t.now
	}
	if err := t.reschedule(e.Body.Contract()); err != nil {
		return readback.Contract{}, err
	}
	t.contracts.put(e.Digest, e)
	t.size += len(e.Body.Canonical())
	t.current.put(e.Name, e.Digest)
	return e.Contract, nil
})

// ApplyContract makes c the version that new runs of its name get. Open runs keep theirs.
func (l *Ledger) ApplyContract(ctx context.Context, by readback.Token, c *contract.Contract) (readback.Contract, error) {
	about := readback.Contract{Name: c.Name, Digest: c.Digest, Family: c.Family, Params: c.ParamTypes(), Output: c.OutputTypes(), AppliedBy: by.Name}
	return opApplyContract.call(ctx, l, contractEntry{Contract: about, Body: c.Stored()})
}

var opContracts = defineQuery("contracts", func(w *writer, _ none) (contracts []readback.Contract, _ error) {
	for _, digest := range w.current.committed {
		e := w.contracts.committed[digest]
		if err := e.Body.Contract().Unloadable; err != nil {
			e.Problem = errUnloadable(e.Name, err).Error()
		}
		contracts = append(contracts, e.Contract)
	}
	slices.SortFunc(contracts, func(a, b readback.Contract) int { return strings.Compare(a.Name, b.Name) })
	return contracts, nil
})

// Contracts lists the current version of each contract, by name.
func (l *Ledger) Contracts(ctx context.Context) ([]readback.Contract, error) {
	return opContracts.call(ctx, l, none{})
}

var opContract = defineQuery("contract", func(w *writer, ref string) (json.RawMessage, error) {
	if digest, isName := w.current.committed[ref]; isName {
		ref = digest
	}
	e, known := w.contracts.committed[ref]
	if !known {
		return nil, noSuchContract(ref)
	}
	return e.Body.Canonical(), nil
})

// Contract gives the canonical JSON of a contract, by its name or the digest of any version.
func (l *Ledger) Contract(ctx context.Context, ref string) (json.RawMessage, error) {
	return opContract.call(ctx, l, ref)
}

func noSuchContract(name string) error {
	return readback.NotFoundf("there is no contract %q; an admin adds one with `readback contracts apply FILE`", name)
}

func errUnloadable(name string, cause error) error {
	return readback.Conflictf(
		"this version of Readback cannot load contract %q; an admin applies a corrected one with `readback contracts apply FILE`. The cause: %v", name, cause)
}

// contractOf gives the contract that a run was frozen to.
func (t *tx) contractOf(r *record.Record) *contract.Contract {
	e, _ := t.contracts.get(r.ContractDigest)
	return e.Body.Contract()
}

// committedContract is contractOf for use outside the loop.
func (w *writer) committedContract(r *record.Record) *contract.Contract {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.contracts.committed[r.ContractDigest].Body.Contract()
}
