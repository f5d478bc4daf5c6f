package contract

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

const (
	// maxReads is the most items that for_each may give. Each takes at least one of a source's 1,000 pages.
	maxReads = 1000
)

// Source is one thing to read, and one rung to read it by.
type Source struct {
	Name string
	Rung Rung
	// Needs names the sources that must be resolved before this one is planned on this rung.
	Needs []string
	// AtOpening is set if the source is also read when a run opens. What it needs is then too.
	AtOpening bool
	// Secrets names the secrets that its requests carry.
	Secrets []string
	// Login names the saved browser state that its requests carry, if any.
	Login string
	// Rate is the most requests a second that it may send to an origin, or 0 for no limit.
	Rate float64
	// Unpaged is the contract's word that the source has no pages.
	Unpaged paging.Unpaged
	// MaxAge is how old a cache's copy may be.
	MaxAge time.Duration
	// Ladder holds the source itself and then its fallbacks. Each of those is the same source
	// on another rung, with its own Needs and Secrets and no Ladder.
	Ladder []*Source
	// Compiled is what the rung made of its keys.
	Compiled any
	// Exchange is set by a rung that sends a request and is answered in JSON.
	Exchange *Exchange
	// MayBeAbsent is set by a rung that gives null for something that does not exist.
	MayBeAbsent bool

	contract *Contract
	// index, like each of needs, is a place in contract.sources.
	index        int
	needs        []int
	place        Place
	vars         []variable
	forEach, key *expr.Expression
	require      []*expr.Expression
	allowEmpty   bool
	replyUses    []expr.FieldUse
	// cursor names the variable that takes Page.Cursor. Unless a template uses it, it is set in the query.
	cursor        string
	cursorInQuery bool
	// asked has the page sizes that its request names outright.
	asked []int
	// names gives the fields that the contract may read in its value.
	names func() []string
	// claimUse is where the source reads the claim, if it does.
	claimUse *Place
}

type variable struct {
	name  string
	value *expr.Expression
}

// Unresolved is the error of every step of a read: why the source ends unresolved.
type Unresolved struct {
	Reason readback.Reason
	Detail string
}

func (u *Unresolved) Error() string { return u.Detail }

func unresolved(reason readback.Reason, format string, args ...any) error {
	return &Unresolved{reason, expr.OneLine(fmt.Sprintf(format, args...))}
}

// AllowsEmpty reports whether the contract takes no rows at all for an answer.
func (s *Source) AllowsEmpty() bool { return s.allowEmpty }

func (s *Source) slot(v expr.View) int { return expr.SourceSlot(s.index, v) }

var celWords = strings.Fields(`as break const continue else false for function if import in let loop
	namespace null package return true var void while dyn`)

// CanNameSource reports whether a contract may give a source this name.
func CanNameSource(name string) bool { return checkSourceName(name) == nil }

func checkSourceName(name string) error {
	_, isView := expr.ViewNames[name]
	switch {
	case !expr.IsIdentifier(name) || name[0] == '_':
		return fmt.Errorf("%q cannot name a source; %s", expr.Shorten(name, expr.MaxShown), identifierRule)
	case isView || expr.TypeNames[name] != nil || slices.Contains(expr.SlotNames, name) || slices.Contains(celWords, name):
		return fmt.Errorf("%q cannot name a source, as it means something else in expressions", name)
	}
	return nil
}

// readAtOpening marks the source and all that it needs, on behalf of a check.
func (s *Source) readAtOpening(check string) error {
	if s.AtOpening {
		return nil
	}
	for _, rung := range s.Ladder {
		if p := rung.claimUse; p != nil {
			return p.Errorf("%s reads claim, but check %q needs this source read when the run opens, before there is a claim", p, check)
		}
		rung.AtOpening = true
	}
	for _, need := range s.allNeeds() {
		if err := s.contract.sources[need].readAtOpening(check); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) rowKey() expr.Key { return expr.Key{Source: s.Name, Of: s.key} }

// Identity tells a row from the source's others: by its key, or else by its id, or else by all that it holds.
func (s *Source) Identity(row expr.Value) string { return s.rowKey().Identity(row) }
