package reading

import (
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// Meter records the reading of one source and holds it to the limits. It is safe for concurrent use.
type Meter struct {
	// NeedRoom fails unless there is memory for a large source. It may be called many times.
	NeedRoom func() error

	mu          sync.Mutex
	locations   []string
	redirects   []string
	pages       int
	bytes       int
	retryAt     time.Time
	blocked     []string
	attachments []readback.Attachment
	whole       readback.Wholeness
	unproven    string
	fresh       readback.Freshness
	tree        string
}

// Visit notes where a job's reading begins.
func (m *Meter) Visit(location string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.locations = withSorted(m.locations, location)
}

// RanOn notes the git tree that a command ran on, for the receipt to name.
func (m *Meter) RanOn(tree string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tree = tree
}

// sessionInPath is how Java's servers put a session into a redirect.
var sessionInPath = regexp.MustCompile(`(?i);jsessionid=[^/;]*`)

// Redirected notes where a request's redirects ended. The source chose that address, and may
// have put tokens of its own into the query, so that is left out.
func (m *Meter) Redirected(address string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.redirects = withSorted(m.redirects, sessionInPath.ReplaceAllString(prov.BareLocation(address), ""))
}

func withSorted(set []string, text string) []string {
	if i, found := slices.BinarySearch(set, text); !found {
		return slices.Insert(set, i, text)
	}
	return set
}

// elsewhere gives the ends of redirects that are not sources at which a job began.
func (m *Meter) elsewhere() []string {
	if len(m.redirects) == 0 {
		return nil
	}
	began := map[prov.NodeID]bool{}
	for _, location := range m.locations {
		began[prov.SourceNode(location)] = true
	}
	return slices.DeleteFunc(slices.Clone(m.redirects), func(address string) bool { return began[prov.SourceNode(address)] })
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

// Size is the bytes of the pages so far.
func (m *Meter) Size() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bytes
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
	elsewhere := m.elsewhere()
	e.Addresses, e.Redirects, e.Pages, e.RetryAt = len(m.locations)+len(elsewhere), len(elsewhere), m.pages, m.retryAt
	if len(m.locations) > 0 {
		e.Location = m.locations[0]
	}
	if e.Addresses > 1 {
		e.Locations = slices.Concat(m.locations, elsewhere)
	}
	e.Whole, e.Unproven, e.Fresh, e.Tree = m.whole, m.unproven, m.fresh, m.tree
	e.Blocked, e.Attachments = slices.Clone(m.blocked), slices.Clone(m.attachments)
}

// Whole notes how a list that was read is known to be whole. A source whose rung notes nothing is unproven,
// and one of many reads states the weakest of them.
func (m *Meter) Whole(basis readback.Wholeness) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.whole = m.whole.Weaker(basis)
}

// Unproven notes that a list may have further rows. The advice says why, and quotes the
// line of contract that would settle it, the safest choice first. The first call counts.
func (m *Meter) Unproven(advice string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.whole != readback.BasisUnproven {
		m.whole, m.unproven = readback.BasisUnproven, advice
	}
}

// Fresh notes how a reply is known to show the present state.
func (m *Meter) Fresh(how readback.Freshness) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fresh = m.fresh.Weaker(how)
}
