// Package reading is what a rung works with. Start with [Rung], its declaration, and [Job], one thing for it to read.
// A [Meter] records a read and holds it to the limits, and a [Limiter] paces its requests.
package reading

import (
	"fmt"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
)

// The limits of every rung. Sizes are those after decompression.
const (
	MaxPageBytes   = 32 << 20
	MaxPages       = 1000      // of a source, over all items of for_each
	MaxSourceBytes = 256 << 20 // likewise
	// SmallBytes is how much of a source may be held without asking Meter.Reserve.
	SmallBytes = 1 << 20
	// MaxAttachments and MaxAttachmentBytes bound what one rung keeps for reviewers.
	MaxAttachments     = 8
	MaxAttachmentBytes = 8 << 20
	maxBlocked         = 20
)

// Job is one chain of pages: a whole source, or one item of its for_each.
type Job struct {
	Source *contract.Source
	Read   *contract.Read
	// Opening is set for the reading that is made as the run opens, at OpenedAt. Before is
	// what that reading gave, if this is a later one of a source that is read at opening.
	Opening  bool
	OpenedAt time.Time
	Before   readback.Evidence
	// Needs has the evidence of the sources that this one needs.
	Needs []readback.Evidence
	// Secrets holds the source's own secrets, and no others.
	Secrets map[string]string
	// Page stands in for Read.Page, and keeps the contract's expressions from disguising an echoed secret.
	Page func(contract.Reply) (contract.Page, error)
	// Meter is shared by all jobs of the source.
	Meter *Meter
	// Network is an http.RoundTripper over shared connections, with Enter
	// and Observe for a rung that has its own.
	Network *Pass
	// Hide adds a secret that the rung came by, such as a token or a cookie, to those that are scrubbed.
	Hide func(secret string)
}

// Unresolvedf makes the error with which a rung gives up. The detail may quote the source at
// length, last: secrets are scrubbed from it before it is shortened.
func Unresolvedf(reason readback.Reason, format string, args ...any) error {
	return &contract.Unresolved{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}
