// Package contract parses, validates and freezes contracts, and judges evidence
// against them. It does no I/O.
//
// Start with [Parse] and [Contract.Judge]. Code that gathers evidence goes through
// [Contract.Sources], [Source.Plan], [Read.Request], [Read.Page] and [Source.Join].
package contract

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/readback/readback"
)

// MaxSize is the most bytes that a contract may have.
const MaxSize = 1 << 20

// Semantics is the version of the rules by which evidence is judged.
const Semantics = "1"

var errUnbuilt = errors.New("contract: not built yet")

// Contract is immutable and safe for concurrent use.
type Contract struct {
	Name, Family, Digest     string
	Deadline, Settle, Within time.Duration
	Forbid                   []string
}

// Facts are what is known of a run besides its evidence.
type Facts struct {
	Key      string
	OpenedAt time.Time
	Params   json.RawMessage
	// Claim is nil if none came.
	Claim *readback.Claim
	// Before is what was read when the run opened.
	Before []readback.Evidence
}

func Parse(filename string, data []byte) (*Contract, error)                       { return nil, errUnbuilt }
func CanonicalObject(raw json.RawMessage) (json.RawMessage, error)                { return nil, errUnbuilt }
func (c *Contract) Canonical() []byte                                             { return nil }
func (c *Contract) Params(raw json.RawMessage) (json.RawMessage, error)           { return nil, errUnbuilt }
func (c *Contract) ParamsFromText(map[string]string) (json.RawMessage, error)     { return nil, errUnbuilt }
func (c *Contract) CheckOutput(status readback.Status, out json.RawMessage) error { return errUnbuilt }
func (c *Contract) Forbids(effect string) bool                                    { return false }
func (c *Contract) ReadsAtOpening() bool                                          { return false }
func (c *Contract) HasPending() bool                                              { return false }
func (c *Contract) Judge(facts Facts, sources []readback.Evidence) readback.Judgement {
	return readback.Judgement{}
}

// Sources lists the sources in the contract's order: by name, but each after those that it needs.
func (c *Contract) Sources() []*Source { return nil }

// Source is one thing to read.
type Source struct {
	Name string
	Rung readback.Rung
	// Needs names the sources that must be resolved before this one is planned.
	Needs []string
	// AtOpening is set if the source is also read when a run opens. What it needs is then too.
	AtOpening bool
	// Secrets names the secrets that its requests carry.
	Secrets []string
	// HTTP is set for the http rung.
	HTTP *HTTP
}

// HTTP is the http rung of a source.
type HTTP struct {
	// AbsentOn lists the statuses that mean "does not exist": the read's value is then null (the zero Value).
	AbsentOn []int
	// Pages reports whether the contract has a `next`.
	Pages bool
}

// Unresolved is the error of every step of a read: why the source ends unresolved.
type Unresolved struct {
	Reason readback.Reason
	Detail string
}

func (u *Unresolved) Error() string { return u.Detail }

// Plan evaluates for_each and vars. It gives one Read, or one for each item of
// for_each (so possibly none). needs holds the evidence of s.Needs; more does no harm.
func (s *Source) Plan(facts Facts, needs []readback.Evidence) ([]*Read, error) { return nil, errUnbuilt }

// Join makes the source's value from the value of each of Plan's reads, in the same
// order. Under for_each it joins the rows, each with its _item. It checks `key`.
func (s *Source) Join(reads []*Read, values []Value) (Value, error) { return Value{}, errUnbuilt }

// Read is one chain of pages. Different Reads may be used concurrently.
type Read struct{}

// Request is an expanded HTTP request. All but Location may hold secrets.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	// Body is JSON, or nil.
	Body []byte
	// Location is the URL with secret references left unexpanded.
	Location string
}

// Request expands the templates. cursor is the zero Value for the first page, and
// Page.Cursor after that. secrets holds the value of each of Source.Secrets.
func (r *Read) Request(secrets map[string]string, cursor Value) (Request, error) {
	return Request{}, errUnbuilt
}

// Reply is a successful answer to a Request.
type Reply struct {
	Body   Value
	Header http.Header
	Now    time.Time
}

// Page is what a contract makes of a Reply.
type Page struct {
	// Items is the value of `items`: by default the body. It need not be a list.
	Items Value
	// NextURL is the value of next.url, unchecked and possibly relative; "" at the end.
	NextURL string
	// Cursor is the value of next.value, to be passed to Request; null at the end.
	Cursor Value
	// Total is the value of `total`, if HasTotal.
	Total    int64
	HasTotal bool
}

// Page evaluates require, items, next and total. Link headers, unfollowed
// next-page markers and holding Total against the items read are the caller's.
func (r *Read) Page(reply Reply) (Page, error) { return Page{}, errUnbuilt }

// Value is an immutable JSON value with exact numbers. Its zero value is null.
type Value struct{ v any }

// Decode reads one JSON value. It refuses duplicate names, invalid UTF-8 and nesting past 200.
func Decode(data []byte) (Value, error) { return Value{}, errUnbuilt }

// List makes a list of items.
func List(items []Value) Value { return Value{} }

// JSON encodes the value canonically, as Evidence.Value holds it.
func (v Value) JSON() json.RawMessage { return nil }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.v == nil }

// Items gives the items of a list.
func (v Value) Items() ([]Value, bool) { return nil, false }

// Count is what Evidence.Items holds: a list's length, 0 for null and 1 for anything else.
func (v Value) Count() int { return 0 }

// Field gives a member of an object.
func (v Value) Field(name string) (Value, bool) { return Value{}, false }

// Names lists the members of an object, in order.
func (v Value) Names() []string { return nil }
