package contract

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/internal/wire"
)

const (
	// maxReads is the most items that for_each may give. Each takes at least one of a source's 1,000 pages.
	maxReads = 1000
)

// Source is one thing to read, and one rung to read it by.
type Source struct {
	Name string
	Rung readback.Rung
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
	// HTTP is set for the http rung.
	HTTP *HTTP
	// Browser is set for the browser rung.
	Browser *Browser

	sql  *sqlRung
	tool *toolRung
	file *fileRung

	contract *Contract
	// index, like each of needs, is a place in contract.sources.
	index        int
	needs        []int
	place        place
	vars         []variable
	forEach, key *expr.Expression
	require      []*expr.Expression
	allowEmpty   bool
	mayBeAbsent  bool
	replyUses    []expr.FieldUse
	// asked has the page sizes that its request names outright.
	asked []int
	// names gives the fields that the contract may read in its value.
	names func() []string
	// claimUse is where the source reads the claim, if it does.
	claimUse *place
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

// sourceCompiler compiles the parts of one source. It keeps the first error and carries on.
type sourceCompiler struct {
	*expr.Compiler
	source *Source
	// planning is the scope of vars; replying is that of expressions on a reply.
	planning, replying expr.Scope
	// variables are the names that templates may use.
	variables []string
	err       error
}

func (sc *sourceCompiler) refuse(p place, format string, args ...any) {
	if sc.err == nil {
		sc.err = p.refuse("%s %s", p, fmt.Sprintf(format, args...))
	}
}

// optional compiles an expression that may have been left out, and notes what it reads.
func (sc *sourceCompiler) optional(text celText, p place, s expr.Scope, result *cel.Type) *expr.Expression {
	if text == "" || sc.err != nil {
		return nil
	}
	s.Result = result
	e, err := sc.Compile(string(text), s)
	if err != nil {
		sc.refuse(p, "%v", err)
		return nil
	}
	sc.source.replyUses = append(sc.source.replyUses, e.FieldUses()...)
	if e.ReadsClaim {
		sc.source.claimUse = &p
	}
	for _, u := range e.Uses {
		if u.Source == sc.source.index {
			sc.refuse(p, "reads its own source, which makes a cycle; a reply is called body")
		}
		sc.source.needs = append(sc.source.needs, u.Source)
	}
	return e
}

// compileRung compiles all but the fallbacks.
func (s *Source) compileRung(c *expr.Compiler, spec sourceSpec) error {
	sc := &sourceCompiler{Compiler: c, source: s, planning: expr.Scope{Slots: []int{expr.SlotParams, expr.SlotClaim, expr.SlotRun}, Sources: true}}
	s.allowEmpty, s.Unpaged, s.MaxAge = spec.AllowEmpty, spec.Unpaged, time.Duration(spec.MaxAge)
	s.names = s.namesOnce()
	if request, err := wire.Marshal(spec.rungSpec); err == nil {
		s.asked = paging.SizesAsked(string(request))
	}
	if s.forEach = sc.optional(spec.ForEach, s.place.at("for_each"), sc.planning, cel.ListType(cel.DynType)); s.forEach != nil {
		sc.planning.Slots = append(sc.planning.Slots, expr.SlotItem)
	}
	sc.replying = expr.Scope{Slots: slices.Concat(sc.planning.Slots, []int{expr.SlotBody, expr.SlotHeaders, expr.SlotNow}), Sources: true}
	s.key = sc.optional(spec.Key, s.place.at("key"), expr.Scope{Slots: []int{expr.SlotItem}}, nil)
	sc.variables = slices.Clone(c.Params)
	for _, name := range slices.Sorted(maps.Keys(spec.Vars)) {
		p := s.place.at("vars").at(name)
		if !expr.IsIdentifier(name) {
			sc.refuse(p, "cannot name a variable; %s", identifierRule)
		}
		if _, isParam := s.contract.params.types[name]; isParam {
			sc.refuse(p, "has the name of a param; choose another")
		}
		s.vars = append(s.vars, variable{name, sc.optional(spec.Vars[name], p, sc.planning, nil)})
		sc.variables = append(sc.variables, name)
	}
	sc.rate(spec.Rate)
	// The rung comes first, as it may add to what require sees.
	sc.rung(spec.rungSpec)
	for i, text := range spec.Require {
		s.require = append(s.require, sc.optional(text, s.place.at("require").at(i+1), sc.replying, cel.BoolType))
	}
	slices.Sort(s.needs)
	slices.Sort(s.Secrets)
	s.needs, s.Secrets = slices.Compact(s.needs), slices.Compact(s.Secrets)
	for _, need := range s.needs {
		s.Needs = append(s.Needs, c.Sources[need])
	}
	return sc.err
}

// rung compiles the one rung that a spec names.
func (sc *sourceCompiler) rung(spec rungSpec) {
	s := sc.source
	s.Rung = sc.chosen(spec)
	p := s.place.at(s.Rung)
	switch {
	case spec.HTTP != nil:
		s.HTTP = sc.http(spec.HTTP, p)
	case spec.Browser != nil:
		s.Browser = sc.browser(spec.Browser, p)
	case spec.SQL != nil:
		s.sql = sc.sql(spec.SQL, p)
	case spec.MCP != nil:
		s.tool = sc.mcp(spec.MCP, p)
	case spec.WebMCP != nil:
		s.tool = sc.webMCP(spec.WebMCP, p)
	case spec.File != nil:
		s.file = sc.file(spec.File, p)
	}
}

// readAtOpening marks the source and all that it needs, on behalf of a check.
func (s *Source) readAtOpening(check string) error {
	if s.AtOpening {
		return nil
	}
	for _, rung := range s.Ladder {
		if p := rung.claimUse; p != nil {
			return p.refuse("%s reads claim, but check %q needs this source read when the run opens, before there is a claim", p, check)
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

// Read is one chain of pages. It is immutable.
type Read struct {
	source  *Source
	globals []ref.Val
	// vars is in the order of source.vars.
	vars []ref.Val
}

// Plan evaluates for_each and vars. It gives one Read, or one for each item of
// for_each (so possibly none). needs holds the evidence of s.Needs; more does no harm.
func (s *Source) Plan(facts Facts, needs []readback.Evidence) ([]*Read, error) {
	globals := s.contract.globals(facts)
	for _, i := range s.needs {
		need := s.contract.sources[i]
		e, v := need.find(needs)
		if v == nil {
			return nil, unresolved(e.Reason, "%s", unread(e, need.Name))
		}
		globals[need.slot(expr.ViewNow)] = need.admit(e, v, globals[expr.SlotParams], nil)
	}
	items, err := s.itemsToRead(globals)
	if err != nil {
		return nil, err
	}
	reads := make([]*Read, len(items))
	// The items share one budget, so that the cost cap holds for the source as a whole.
	var m expr.Machine
	for i, item := range items {
		r := &Read{source: s, globals: slices.Clone(globals), vars: make([]ref.Val, len(s.vars))}
		r.globals[expr.SlotItem], m.Globals = item, r.globals
		for k, v := range s.vars {
			r.vars[k] = m.Export(v.value)
			if f, ok := r.vars[k].(*expr.Fault); ok {
				return nil, unresolved(f.Reason(readback.ReasonIncomplete), "cannot work out the variable %s: %s", v.name, f)
			}
		}
		reads[i] = r
	}
	return reads, nil
}

// itemsToRead gives the items of for_each or, without one, a single null.
func (s *Source) itemsToRead(globals []ref.Val) ([]ref.Val, error) {
	if s.forEach == nil {
		return []ref.Val{types.NullValue}, nil
	}
	m := expr.Machine{Globals: globals}
	v := m.Export(s.forEach)
	if f, ok := v.(*expr.Fault); ok {
		return nil, unresolved(f.Reason(readback.ReasonIncomplete), "cannot work out for_each: %s", f)
	}
	items, ok := expr.ItemsOf(v)
	if !ok {
		return nil, unresolved(readback.ReasonWrongType, "for_each is %s (%s), not a list", expr.KindOf(v), expr.Show(v))
	}
	if len(items) > maxReads {
		return nil, unresolved(readback.ReasonTooLarge, "for_each has %d items; the limit is %d", len(items), maxReads)
	}
	// Reading an item twice would double its rows, and let a claim pad a count by repeating an id.
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item ref.Val) bool {
		id := string(expr.AppendJSON(nil, item))
		repeated := seen[id]
		seen[id] = true
		return repeated
	}), nil
}

// lookUp gives a template variable, or nil.
func (r *Read) lookUp(name string) ref.Val {
	if i := slices.IndexFunc(r.source.vars, func(v variable) bool { return v.name == name }); i >= 0 {
		return r.vars[i]
	}
	v, _ := expr.Value{Raw: r.globals[expr.SlotParams]}.Field(name)
	return v.Raw
}

// maxItemCopies bounds the bytes that the _item fields of a source take, which no page limit sees.
const maxItemCopies = 256 << 20

// Join makes the source's value from the value of each of Plan's reads, in the same
// order. Under for_each it joins the rows, each with its _item. It refuses a row
// that, by `key`, was read twice.
func (s *Source) Join(reads []*Read, values []expr.Value) (expr.Value, error) {
	if len(reads) != len(values) || s.forEach == nil && len(values) != 1 {
		return expr.Value{}, unresolved(readback.ReasonIncomplete, "%d of %d reads ended", len(values), len(reads))
	}
	var joined expr.Value
	if s.forEach == nil {
		joined = values[0]
	} else {
		var rows []ref.Val
		copies := 0
		for i, r := range reads {
			item, own := r.globals[expr.SlotItem], expr.RowsOf(values[i].Val())
			if copies += len(own) * len(expr.AppendJSON(nil, item)); copies > maxItemCopies {
				return expr.Value{}, unresolved(readback.ReasonTooLarge, "the rows' %s fields take over %d bytes; make for_each a list of ids", expr.ItemField, maxItemCopies)
			}
			for _, row := range own {
				o, ok := row.(*expr.Object)
				if !ok {
					return expr.Value{}, unresolved(readback.ReasonWrongType, "under for_each a row must be a map, to hold %s, but one is %s", expr.ItemField, expr.Show(row))
				}
				rows = append(rows, o.With(expr.ItemField, item))
			}
		}
		joined = expr.Value{Raw: expr.NewList(rows)}
	}
	if s.key != nil {
		if f := s.rowKey().Echo(expr.RowsOf(joined.Val())); f != nil {
			return expr.Value{}, unresolved(readback.ReasonIncomplete, "%s", f)
		}
	}
	return joined, nil
}

// meets holds a reply, which is in m's globals, against `require`.
func (s *Source) meets(m *expr.Machine) error {
	for _, e := range s.require {
		outcome := m.Decide(e)
		if f, ok := outcome.(*expr.Fault); ok {
			return unresolved(readback.ReasonRequirement, "cannot tell whether %s: %s", e, f)
		}
		if outcome != types.True {
			return unresolved(readback.ReasonRequirement, "a requirement is not met: %s", m.Explain(e, false))
		}
	}
	return nil
}

func (s *Source) rowKey() expr.Key { return expr.Key{Source: s.Name, Of: s.key} }

// Identity tells a row from the source's others: by its key, or else by its id, or else by all that it holds.
func (s *Source) Identity(row expr.Value) string { return s.rowKey().Identity(row) }
