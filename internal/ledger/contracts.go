package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/verifiers/rungs"
)

// contracts owns every version of every contract.
type contracts struct {
	versions writer.Table[contractEntry] // by digest
	current  writer.Table[string]        // contract name → digest
}

type contractEntry struct {
	readback.Contract
	Body *contract.Stored `json:"body"`
	// Reverts counts the times that this version came back after another.
	Reverts int `json:"reverts,omitzero"`
	// Returns has who brought it back and when, for the latest of those times.
	Returns []readback.Application `json:"returns,omitempty"`
}

func (e contractEntry) compiled() *contract.Contract { return e.Body.Contract(rungs.Format) }

var opApplyContract = defineCommand("apply_contract", func(t *tx, e contractEntry) (readback.Contract, error) {
	if old, known := t.contracts.versions.Get(e.Digest); known {
		if digest, _ := t.contracts.current.Get(e.Name); digest == e.Digest {
			return old.Contract, nil
		}
		e = old.returned(e.AppliedBy, t.Now)
	} else {
		e.AppliedAt = t.Now
	}
	if err := t.monitors.reschedule(t.Tx, e.compiled()); err != nil {
		return readback.Contract{}, err
	}
	t.contracts.versions.Put(e.Digest, e)
	t.Grow(len(e.Body.Canonical()))
	t.contracts.current.Put(e.Name, e.Digest)
	return e.Contract, nil
})

// ApplyContract makes c the version that new runs of its name get. Open runs keep theirs.
func (l *Ledger) ApplyContract(ctx context.Context, by readback.Token, c *contract.Contract) (readback.Contract, error) {
	about := readback.Contract{Name: c.Name, Digest: c.Digest, Family: c.Family, Params: c.ParamTypes(), Output: c.OutputTypes(), AppliedBy: by.Name}
	return opApplyContract.Call(ctx, l.node, contractEntry{Contract: about, Body: c.Stored()})
}

var opContracts = defineQuery("contracts", func(w *term, _ none) (contracts []readback.Contract, _ error) {
	for _, digest := range w.contracts.current.Committed() {
		e := w.contracts.versions.Committed()[digest]
		if err := e.compiled().Unloadable; err != nil {
			e.Problem = errUnloadable(e.Name, err).Error()
		}
		contracts = append(contracts, e.Contract)
	}
	slices.SortFunc(contracts, func(a, b readback.Contract) int { return strings.Compare(a.Name, b.Name) })
	return contracts, nil
})

// Contracts lists the current version of each contract, by name.
func (l *Ledger) Contracts(ctx context.Context) ([]readback.Contract, error) {
	return opContracts.Call(ctx, l.node, none{})
}

var opContract = defineQuery("contract", func(w *term, ref string) (json.RawMessage, error) {
	if digest, isName := w.contracts.current.Committed()[ref]; isName {
		ref = digest
	}
	e, known := w.contracts.versions.Committed()[ref]
	if !known {
		return nil, noSuchContract(ref)
	}
	return e.Body.Canonical(), nil
})

// Contract gives the canonical JSON of a contract, by its name or the digest of any version.
func (l *Ledger) Contract(ctx context.Context, ref string) (json.RawMessage, error) {
	return opContract.Call(ctx, l.node, ref)
}

func noSuchContract(name string) error {
	return readback.NotFoundf("there is no contract %q; an admin adds one with `readback contracts apply FILE`", name)
}

func errUnloadable(name string, cause error) error {
	return readback.Conflictf(
		"this version of Readback cannot load contract %q; an admin applies a corrected one with `readback contracts apply FILE`. The cause: %v", name, cause)
}

// of gives the contract that a run was frozen to.
func (cs *contracts) of(r *record.Record) *contract.Contract {
	e, _ := cs.versions.Get(r.ContractDigest)
	return e.compiled()
}

// committedContract is [contracts.of] for use outside the loop.
func (w *term) committedContract(r *record.Record) *contract.Contract {
	w.RLock()
	defer w.RUnlock()
	return w.contracts.versions.Committed()[r.ContractDigest].compiled()
}

// named gives the version that new runs of a name get, or nil.
func (cs *contracts) named(name string) *contract.Contract {
	digest, _ := cs.current.Get(name)
	if e, known := cs.versions.Get(digest); known {
		return e.compiled()
	}
	return nil
}

// committedNamed is named for use under RLock, with a name that is known.
func (cs *contracts) committedNamed(name string) *contract.Contract {
	return cs.versions.Committed()[cs.current.Committed()[name]].compiled()
}
