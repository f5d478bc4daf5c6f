package receipts

import (
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Frontier is all that is needed to extend an RFC 6962 tree and to know its root.
// Append never writes into a slice, so a plain copy is a snapshot.
type Frontier struct {
	Size uint64 `json:"size"`
	// Levels has the newest complete subtree of each height that is a left child, or will be.
	Levels []tlog.Hash `json:"levels"`
}

// Append adds a leaf. It gives the hashes of the subtrees that the leaf completes, from its own upwards.
func (f *Frontier) Append(bundle []byte) []tlog.Hash {
	completed, _ := tlog.StoredHashes(int64(f.Size), bundle, tlog.HashReaderFunc(f.read)) // read cannot fail
	top := len(completed) - 1
	f.Levels = slices.Concat(f.Levels[:top], completed[top:], f.Levels[min(top+1, len(f.Levels)):])
	f.Size++
	return completed
}

// Root is the hash of the whole tree.
func (f *Frontier) Root() tlog.Hash {
	root, _ := tlog.TreeHash(int64(f.Size), tlog.HashReaderFunc(f.read)) // read cannot fail
	return root
}

func (f *Frontier) read(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, _ := tlog.SplitStoredHashIndex(index)
		hashes[i] = f.Levels[level]
	}
	return hashes, nil
}

// Inclusion proves that a leaf is in the log as it was at a size.
type Inclusion struct {
	Leaf   uint64      `json:"leaf"`
	Size   uint64      `json:"size"`
	Hashes []tlog.Hash `json:"hashes"`
}

// Check reports an error unless the checkpoint's log has exactly these bytes at p.Leaf.
func (p Inclusion) Check(c Checkpoint, bundle []byte) error {
	if p.Size != c.Size {
		return fmt.Errorf("the proof is for a log of %d leaves, and the checkpoint has %d", p.Size, c.Size)
	}
	if tlog.CheckRecord(p.Hashes, int64(c.Size), c.Root, int64(p.Leaf), tlog.RecordHash(bundle)) != nil {
		return fmt.Errorf("the proof does not show this record as leaf %d of the checkpoint's log", p.Leaf)
	}
	return nil
}

// Consistency proves that the log at one size begins with the log at a smaller one.
type Consistency struct {
	From   uint64      `json:"from"`
	To     uint64      `json:"to"`
	Hashes []tlog.Hash `json:"hashes"`
}

// Check reports an error unless the later checkpoint's log begins with the earlier one's.
func (p Consistency) Check(earlier, later Checkpoint) error {
	if err := later.CanFollow(earlier); err != nil {
		return err
	}
	if p.From != earlier.Size || p.To != later.Size {
		return fmt.Errorf("the proof is from %d leaves to %d, and the checkpoints have %d and %d", p.From, p.To, earlier.Size, later.Size)
	}
	if earlier.Size > 0 && tlog.CheckTree(p.Hashes, int64(later.Size), later.Root, int64(earlier.Size), earlier.Root) != nil {
		return fmt.Errorf("the proof does not show that the log still begins with its first %d leaves", earlier.Size)
	}
	return nil
}
