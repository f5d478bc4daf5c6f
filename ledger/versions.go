package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/readback/readback"
)

var opContractVersions = defineQuery("contract_versions", func(w *writer, name string) (list readback.ContractVersions, _ error) {
	if list.Current = w.current.committed[name]; list.Current == "" {
		return list, noSuchContract(name)
	}
	for _, e := range w.contracts.committed {
		if e.Name == name {
			list.Versions = append(list.Versions, e.Contract)
		}
	}
	slices.SortFunc(list.Versions, func(a, b readback.Contract) int {
		return cmp.Or(b.AppliedAt.Compare(a.AppliedAt), cmp.Compare(a.Digest, b.Digest))
	})
	return list, nil
})

// ContractVersions lists every version that a name has had.
func (l *Ledger) ContractVersions(ctx context.Context, name string) (readback.ContractVersions, error) {
	return opContractVersions.call(ctx, l, name)
}
