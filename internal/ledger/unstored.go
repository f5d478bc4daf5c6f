package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/readback/readback/internal/record"
)

// unstored gives those of some leaves that still wait for the store. A leaf is here before any checkpoint counts it,
// and stays until the store has it, so whoever asks here first and the store second cannot miss one.
func (p *projector) unstored(indexes []uint64, part func(*record.Leaf) []byte) map[uint64][]byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := map[uint64][]byte{}
	for i := range p.commits {
		leaves := p.commits[i].events.Leaves
		if len(leaves) == 0 {
			continue
		}
		for _, index := range indexes {
			if at, ok := slices.BinarySearchFunc(leaves, index, func(l record.Leaf, index uint64) int { return cmp.Compare(l.Index, index) }); ok {
				found[index] = part(&leaves[at])
			}
		}
	}
	return found
}

func defineUnstored(name string, part func(*record.Leaf) []byte) operation[[]uint64, map[uint64][]byte] {
	return define(name, func(_ context.Context, w *writer, indexes []uint64) (map[uint64][]byte, error) {
		return w.projector.unstored(indexes, part), nil
	})
}

var (
	opUnstoredHashes  = defineUnstored("unstored_hashes", func(l *record.Leaf) []byte { return l.Hashes })
	opUnstoredBundles = defineUnstored("unstored_bundles", func(l *record.Leaf) []byte { return l.Bundle })
)

// UnstoredHashes gives the [Leaf.Hashes] of those of some leaves that the store may not have yet. It has the log's others.
func (l *Ledger) UnstoredHashes(ctx context.Context, indexes []uint64) (map[uint64][]byte, error) {
	return opUnstoredHashes.call(ctx, l, indexes)
}

// UnstoredBundle gives a leaf's signed bytes, or nil if the store has them.
func (l *Ledger) UnstoredBundle(ctx context.Context, index uint64) ([]byte, error) {
	found, err := opUnstoredBundles.call(ctx, l, []uint64{index})
	return found[index], err
}
