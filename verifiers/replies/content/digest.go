package content

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback/contract/expr"
)

// Digest reads content as bytes, and keeps none of what is written to it.
type Digest struct {
	hash hash.Hash
	size int64
}

// NewDigest gives that of no content.
func NewDigest() *Digest { return &Digest{hash: sha256.New()} }

// Write never fails.
func (d *Digest) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.hash.Write(p)
}

// SHA256 is in hexadecimal.
func (d *Digest) SHA256() string { return hex.EncodeToString(d.hash.Sum(nil)) }

// Value gives the size and the digest.
func (d *Digest) Value() expr.Value {
	return expr.Value{Raw: expr.ObjectOf(expr.Member{Name: "size", Value: types.Int(d.size)}, expr.Member{Name: "sha256", Value: types.String(d.SHA256())})}
}
