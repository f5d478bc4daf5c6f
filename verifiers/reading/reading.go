// Package reading is what every rung shares: the job that it is given, the limits that it
// works under, and the way it says that a source is unresolved.
package reading

import (
	"fmt"
	"slices"
	"sync"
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

// Meter records the reading of one source and holds it to the limits. It is safe for concurrent use.
type Meter struct {
	// NeedRoom fails unless there is memory for a large source. It may be called many times.
	NeedRoom func() error

	mu          sync.Mutex
	locations   []string
	pages       int
	bytes       int
	retryAt     time.Time
	blocked     []string
	attachments []readback.Attachment
	whole       readback.Wholeness
	unproven    string
	fresh       readback.Freshness
}

// Visit notes where a job's reading begins.
func (m *Meter) Visit(location string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i, noted := slices.BinarySearch(m.locations, location); !noted {
		m.locations = slices.Insert(m.locations, i, location)
	}
}

// Reserve asks for room if a page of this size makes the source large. A rung calls it before it
// holds more than SmallBytes of a page, and gives up if it fails.
func (m *Meter) Reserve(size int) error {
	m.mu.Lock()
	small := m.bytes+size < SmallBytes
	m.mu.Unlock()
	if small {
		return nil
	}
	return m.NeedRoom()
}

// Page counts a page that was read, and fails if it takes the source past a limit.
func (m *Meter) Page(size int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pages == MaxPages {
		return Unresolvedf(readback.ReasonTooLarge, "the source has more than %d pages; narrow the query or ask for larger pages", MaxPages)
	}
	m.pages++
	if m.bytes += size; m.bytes > MaxSourceBytes {
		return Unresolvedf(readback.ReasonTooLarge, "the source is larger than %d MiB; narrow the query", MaxSourceBytes>>20)
	}
	return nil
}

// RetryAt notes when the source wants to be read again. The latest time counts.
func (m *Meter) RetryAt(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if at.After(m.retryAt) {
		m.retryAt = at
	}
}

// Block notes something that a page was kept from doing, such as "POST https://host/path".
// Repeats, and all after the first few, are dropped.
func (m *Meter) Block(what string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.blocked) < maxBlocked && !slices.Contains(m.blocked, what) {
		m.blocked = append(m.blocked, what)
	}
}

// Attach keeps something for reviewers under a plain file name, such as screenshot.jpg, in place
// of anything earlier of that name. What is past the limits is dropped.
func (m *Meter) Attach(name, mediaType string, data []byte) {
	if len(data) == 0 || len(data) > MaxAttachmentBytes {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.attachments = slices.DeleteFunc(m.attachments, func(a readback.Attachment) bool { return a.Name == name })
	if len(m.attachments) < MaxAttachments {
		m.attachments = append(m.attachments, readback.Attachment{Name: name, MediaType: mediaType, Data: data})
	}
}

// Report writes what was recorded into the evidence.
func (m *Meter) Report(e *readback.Evidence) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e.Addresses, e.Pages, e.RetryAt = len(m.locations), m.pages, m.retryAt
	if e.Addresses > 0 {
		e.Location = m.locations[0]
	}
	if e.Addresses > 1 {
		e.Locations = slices.Clone(m.locations)
	}
	e.Whole, e.Unproven, e.Fresh = m.whole, m.unproven, m.fresh
	e.Blocked, e.Attachments = slices.Clone(m.blocked), slices.Clone(m.attachments)
}
