// Package contract parses, validates and freezes contracts, and judges evidence
// against them. It does no I/O.
//
// Start with [Format.Parse], which admits a new contract, and [Contract.Judge]. A stored contract comes back
// through [Format.Load] or [Keep]. Code that gathers evidence goes through [Contract.Sources], [Source.Plan],
// [Read.Page] and [Source.Join].
//
// The package knows no rung. Each declares a [Rung], and compiles its own keys with a [Compiler].
package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"cel.dev/cel-go/cel"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/wire"
)

// MaxSize is the most bytes that a contract may have, as written and in canonical form.
const MaxSize = 1 << 20

// Semantics is the version of the rules by which evidence is judged.
const Semantics = "2"

// The timings of a contract that states none.
const (
	defaultDeadline = time.Hour
	defaultSettle   = 2 * time.Second
	defaultWithin   = time.Minute
)

const (
	maxSources = 100
	maxChecks  = 200
	maxEntries = 200
	maxForbid  = 1000
	maxName    = 200
)

// Contract is compiled once. It is immutable and safe for concurrent use.
type Contract struct {
	// Name and Family are safe as a segment of a URL's path.
	Name, Family string
	// Digest is "sha256:" and the hex digest of Canonical.
	Digest string
	// Deadline is the time to claim, from opening. Settle is how long the world may
	// lag a claim. Within is how long to keep reading while the answer is unknown.
	Deadline, Settle, Within time.Duration
	// Forbid holds the patterns behind Forbids.
	Forbid []string
	// Sensitive has the content of its runs encrypted, and shown only under a grant.
	Sensitive bool
	// Schedule is nil unless the contract opens its own runs.
	Schedule *Schedule
	// Lasts is how long after a VERIFIED the sources are read once more, or 0 for never.
	Lasts time.Duration
	// Attempts is how many times an agent may claim a run, from 1.
	Attempts int
	// Reveal is nil unless the agent may see some source. The caller must not change it.
	Reveal *readback.Reveal
	// Deployment has the operator's addresses that it reads, or is nil. The caller must not change it.
	Deployment Deployment
	// Unloadable says why a stored contract no longer compiles. It then has its terms, and no sources or checks.
	Unloadable error

	format Format
	// reviews are run, and dropped, once all else is compiled.
	reviews []func() error
	// admitting is set while a new contract is compiled. A refusal that a stored contract need not meet goes behind it.
	admitting      bool
	alreadyTrue    string
	canonical      []byte
	params, output fields
	// sources is sorted by name; ordered has each source after those that it needs.
	sources, ordered []*Source
	checks           []check
	idle             []check
	watches          []*watch
	task             *expr.Expression
	faults           []*Fault
	forbidden        *regexp.Regexp
	needsAccount     bool
	allow            []allowRule
	foundByClaim     map[string]bool
	fieldUses        map[expr.FieldUse]bool
}

// Parse admits a new contract, in YAML or JSON. Errors start with the filename, which may be empty, and the line.
func (f Format) Parse(filename string, data []byte) (*Contract, error) {
	return f.ParseFor(nil, filename, data)
}

// ParseFor is [Format.Parse] for a contract that may use the operator's addresses.
func (f Format) ParseFor(d Deployment, filename string, data []byte) (*Contract, error) {
	c, err := f.parse(d, data)
	if err == nil {
		return c, nil
	}
	where := filename
	if r, ok := errors.AsType[*refusal](err); ok && filename == "" {
		where = fmt.Sprintf("line %d", r.line)
	} else if ok {
		where = fmt.Sprintf("%s:%d", filename, r.line)
	}
	if where != "" {
		where += ": "
	}
	if errors.Is(err, ErrNoAddress) {
		return nil, fmt.Errorf("%s%w", where, err)
	}
	return nil, errors.New(where + expr.OneLine(err.Error()))
}

func (f Format) parse(d Deployment, data []byte) (*Contract, error) {
	c := &Contract{format: f, admitting: true}
	spec, err := c.build(d, data)
	if err != nil {
		return nil, err
	}
	return c, c.freeze(spec)
}

func defaultSpec() contractSpec {
	return contractSpec{Deadline: Duration(defaultDeadline), Settle: Duration(defaultSettle), Within: Duration(defaultWithin)}
}

// A step compiles one part of a contract.
type step func(*contractSpec, Place) error

// build compiles a document, and gives the spec to freeze.
func (c *Contract) build(d Deployment, data []byte) (*contractSpec, error) {
	document, err := readDocument(data)
	if err != nil {
		return nil, err
	}
	bound, err := c.withAddresses(document, d)
	if err != nil {
		return nil, err
	}
	spec, root := new(defaultSpec()), Place{lines: map[string]int{}}
	if err := c.format.fill(reflect.ValueOf(spec).Elem(), bound, root); err != nil {
		return nil, err
	}
	c.adopt(spec)
	for _, step := range []step{c.validate, c.checkAttempts, c.declareFields, c.compileForbid, c.compileAllow, c.compile, c.compileReveal, c.review, c.compileSchedule} {
		if err := step(spec, root); err != nil {
			return nil, err
		}
	}
	if c.Deployment != nil {
		// The references are kept, so that the contract can follow an address that changes.
		spec = new(defaultSpec())
		err = c.format.fill(reflect.ValueOf(spec).Elem(), document, root)
		spec.Family = cmp.Or(spec.Family, spec.Name)
	}
	spec.Addresses = c.Deployment
	return spec, err
}

// adopt takes the settings that need no compiling.
func (c *Contract) adopt(spec *contractSpec) {
	spec.Family = cmp.Or(spec.Family, spec.Name)
	c.Name, c.Family, c.Forbid, c.Sensitive, c.alreadyTrue = spec.Name, spec.Family, spec.Forbid, spec.Sensitive, spec.AlreadyTrue
	c.Deadline, c.Settle, c.Within = time.Duration(spec.Deadline), time.Duration(spec.Settle), time.Duration(spec.Within)
	c.Lasts, c.Attempts = time.Duration(spec.Lasts), *cmp.Or(spec.Attempts, new(1))
}

const acceptAlreadyTrue = "accept"

var pathSafe = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,127}$`)

func (c *Contract) validate(spec *contractSpec, root Place) error {
	if !c.admitting {
		return nil
	}
	const rule = `use up to 128 letters, digits, ".", "_" and "-", starting with a letter or digit`
	switch {
	case c.Name == "":
		return root.At("name").Errorf("the contract has no name")
	case !pathSafe.MatchString(c.Name):
		return root.At("name").Errorf("%q cannot be a name; %s", expr.Shorten(c.Name, expr.MaxShown), rule)
	case !pathSafe.MatchString(c.Family):
		return root.At("family").Errorf("%q cannot be a family; %s", expr.Shorten(c.Family, expr.MaxShown), rule)
	case c.Deadline == 0:
		return root.At("deadline").Errorf("a deadline of 0s leaves no time to claim")
	case len(spec.Checks) == 0 && len(spec.Watch) == 0:
		return root.At("checks").Errorf("the contract has no checks, and watches nothing")
	case len(spec.Checks) > maxChecks:
		return root.At("checks").Errorf("the contract has more than %d checks", maxChecks)
	case len(spec.Sources) > maxSources:
		return root.At("sources").Errorf("the contract has more than %d sources", maxSources)
	case spec.AlreadyTrue != "" && spec.AlreadyTrue != acceptAlreadyTrue:
		return root.At("already_true").Errorf("already_true can only be %q, not %q; leave it out to have such a run end UNKNOWN", acceptAlreadyTrue, expr.Shorten(spec.AlreadyTrue, expr.MaxShown))
	case c.Lasts > 0 && len(spec.Watch) > 0:
		return root.At("lasts").Errorf("a monitor cannot have lasts; its next slot is its next reading")
	case len(spec.Forbid) > maxForbid:
		return root.At("forbid").Errorf("forbid has more than %d entries", maxForbid)
	}
	return nil
}

func (c *Contract) compile(spec *contractSpec, root Place) error {
	names := slices.Sorted(maps.Keys(spec.Sources))
	for _, name := range names {
		if err := checkSourceName(name); err != nil {
			return root.At("sources").At(name).Errorf("%v", err)
		}
	}
	compiler, err := expr.NewCompiler(names, c.params.names)
	if err != nil {
		return err
	}
	c.fieldUses = compiler.FieldUses
	c.foundByClaim = map[string]bool{}
	for i, name := range names {
		s := &Source{Name: name, contract: c, index: i, place: root.At("sources").At(name)}
		if err := s.compile(compiler, spec.Sources[name]); err != nil {
			return err
		}
		c.sources = append(c.sources, s)
	}
	for _, s := range c.sources {
		if err := c.order(s, nil); err != nil {
			return err
		}
	}
	for _, s := range c.ordered {
		if !c.foundByClaim[s.Name] && slices.ContainsFunc(s.Ladder, func(step *Source) bool { return step.Rung.AtOpening }) {
			if err := s.readAtOpening(s.Name); err != nil {
				return err
			}
		}
	}
	if err := c.compileWatches(spec, root.At("watch")); err != nil {
		return err
	}
	for i, check := range spec.Checks {
		if err := c.addCheck(compiler, check, root.At("checks").At(i+1)); err != nil {
			return err
		}
	}
	if err := c.compileIdle(compiler, spec, root.At("idle")); err != nil {
		return err
	}
	if err := c.compileFaults(compiler, spec.Faults, root.At("faults")); err != nil {
		return err
	}
	if err := c.compileTask(compiler, spec.Task, root.At("task")); err != nil {
		return err
	}
	if !c.IsMonitor() && !slices.ContainsFunc(c.checks, check.readsOutcome) {
		return root.At("checks").Errorf("the checks expect things only of `before`, so none of them can tell whether the work was done")
	}
	return nil
}

// order appends a source after those that it needs. waiting names the sources that led to it.
func (c *Contract) order(s *Source, waiting []string) error {
	if slices.Contains(c.ordered, s) {
		return nil
	}
	if i := slices.Index(waiting, s.Name); i >= 0 {
		return s.place.Errorf("sources need each other in a cycle: %s needs %s", strings.Join(waiting[i:], " needs "), s.Name)
	}
	for _, need := range s.allNeeds() {
		if err := c.order(c.sources[need], append(waiting, s.Name)); err != nil {
			return err
		}
	}
	c.ordered = append(c.ordered, s)
	c.noteClaimUse(s)
	return nil
}

var checkScope = expr.Scope{Slots: []int{expr.SlotParams, expr.SlotClaim, expr.SlotRun}, Sources: true, History: true, Result: cel.BoolType}

func (c *Contract) addCheck(compiler *expr.Compiler, spec checkSpec, p Place) (err error) {
	switch {
	case spec.Name == "":
		return p.Errorf("this check has no name")
	case len(spec.Name) > maxName || strings.ContainsFunc(spec.Name, unicode.IsControl):
		return p.Errorf("a check's name must be one line of up to %d bytes, with no control characters", maxName)
	case slices.ContainsFunc(c.checks, func(other check) bool { return other.name == spec.Name }):
		return p.Errorf("two checks are named %q", spec.Name)
	case spec.Expect == "":
		return p.Errorf("check %q has no expect", spec.Name)
	}
	added := check{name: spec.Name, text: string(spec.Expect), allowEmpty: spec.AllowEmpty}
	visible := checkScope
	if c.IsMonitor() {
		visible.Slots = append(slices.Clip(visible.Slots), expr.SlotChange)
	}
	if added.expect, err = compiler.Compile(added.text, visible); err != nil {
		return p.At("expect").Errorf("check %q %v", spec.Name, err)
	}
	if added.uses = added.expect.Uses; len(added.uses) == 0 && !added.expect.ReadsChange {
		return p.At("expect").Errorf("check %q reads no evidence; it must read a source, as params and claims prove nothing", spec.Name)
	}
	if spec.Pending != "" {
		if added.pending, err = compiler.Compile(string(spec.Pending), visible); err != nil {
			return p.At("pending").Errorf("the pending of check %q %v", spec.Name, err)
		}
		added.uses = slices.Concat(added.uses, added.pending.Uses)
	}
	for _, u := range added.uses {
		s := c.sources[u.Source]
		if u.View == expr.ViewDiff && s.key == nil {
			return p.At("expect").Errorf("check %q reads diff.%s, so that source needs a key, such as `key: item.id`", spec.Name, s.Name)
		}
		if u.View == expr.ViewNow {
			continue
		}
		if err := s.readAtOpening(spec.Name); err != nil {
			return err
		}
	}
	c.checks = append(c.checks, added)
	return nil
}

// freeze includes the default timings, so that a digest keeps its meaning if those change.
func (c *Contract) freeze(spec *contractSpec) error {
	encoded, err := wire.Marshal(spec)
	if err != nil {
		return err
	}
	if c.canonical, err = expr.CanonicalObject(encoded); err != nil {
		return err
	}
	if len(c.canonical) > MaxSize {
		return fmt.Errorf("as JSON, the contract has %d bytes; the limit is %d", len(c.canonical), MaxSize)
	}
	c.Digest = digestOf(c.canonical)
	return nil
}

// Canonical gives the contract as canonical JSON. Loading that gives the same Digest.
func (c *Contract) Canonical() []byte { return slices.Clone(c.canonical) }

// Sources lists the sources in the contract's order: by name, but each after those that it needs.
// The caller must not change them.
func (c *Contract) Sources() []*Source { return slices.Clip(c.ordered) }

// ReadsAtOpening reports whether a source must be read when a run opens.
func (c *Contract) ReadsAtOpening() bool {
	return slices.ContainsFunc(c.sources, func(s *Source) bool { return s.AtOpening })
}

// HasPending reports whether a check can be held back as pending.
func (c *Contract) HasPending() bool {
	return slices.ContainsFunc(c.checks, func(c check) bool { return c.pending != nil })
}
