package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// maxReturns bounds a version's entry, which is rewritten whole.
const maxReturns = 500

// returned is the entry of a version that has been applied again after another.
func (e contractEntry) returned(by string, at time.Time) contractEntry {
	e.Reverts++
	e.Reapplied = &readback.Application{Digest: e.Digest, By: by, At: at}
	e.Returns = append(slices.Clip(e.Returns[max(0, len(e.Returns)-maxReturns+1):]), *e.Reapplied)
	return e
}

var opContractVersions = defineQuery("contract_versions", func(w *term, name string) (list rpc.ContractVersions, _ error) {
	if list.Current = w.contracts.current.Committed()[name]; list.Current == "" {
		return list, noSuchContract(name)
	}
	for _, e := range w.contracts.versions.Committed() {
		if e.Name == name {
			list.Versions = append(list.Versions, e.Contract)
			list.History = append(append(list.History, readback.Application{Digest: e.Digest, By: e.AppliedBy, At: e.AppliedAt}), e.Returns...)
			list.Unrecorded += e.Reverts - len(e.Returns)
		}
	}
	slices.SortFunc(list.Versions, func(a, b readback.Contract) int {
		return cmp.Or(b.AppliedAt.Compare(a.AppliedAt), cmp.Compare(a.Digest, b.Digest))
	})
	slices.SortFunc(list.History, func(a, b readback.Application) int {
		return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Digest, b.Digest))
	})
	return list, nil
})

// ContractVersions lists every version that a name has had.
func (l *Ledger) ContractVersions(ctx context.Context, name string) (rpc.ContractVersions, error) {
	return opContractVersions.Call(ctx, l.node, name)
}
