// Package teach writes a contract from one demonstration of its task. Start with [Teach].
//
// It compares two readings, looks for the params' values in what changed, and writes checks that name the params
// in their place. The contract must verify the demonstration itself, and is then held against its negatives.
package teach

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/promotion/negatives"
)

const (
	// DefaultWithin is how long a source may take to show the demonstration.
	DefaultWithin = 10 * time.Second
	readAgain     = 500 * time.Millisecond
	// maxChanges is the most rows that one demonstration may change in a source.
	maxChanges = 1000
)

// A Lesson says what is to be learned.
type Lesson struct {
	// Name is the contract's. It defaults to the one in its file, or else to its first source's.
	Name string
	// Params are the values with which the task is done.
	Params map[string]string
	// Within is how long to read again while nothing can be learned.
	Within time.Duration
}

// Learned is a contract, and what is known of its strength.
type Learned struct {
	Contract string `json:"contract"`
	// Saw says what changed during the demonstration.
	Saw       []string   `json:"saw"`
	Negatives []Negative `json:"negatives"`
	// Misses says what else could be wrong without a check noticing.
	Misses []string `json:"misses"`
}

// A Negative is the demonstration with its outcome made false, and the contract's verdict on that.
type Negative struct {
	Name    string           `json:"name"`
	Verdict readback.Verdict `json:"verdict"`
	// Why names the check that failed, or says why none did.
	Why string `json:"why"`
}

// Sound reports whether every negative was refuted.
func (l Learned) Sound() bool {
	return !slices.ContainsFunc(l.Negatives, func(n Negative) bool { return n.Verdict != readback.Refuted })
}

var errNothing = errors.New("nothing changed that a check could expect again; make sure that the task was done, with these params, and that this source shows it")

// Teach reads, has the task done once, and reads again.
func Teach(ctx context.Context, lesson Lesson, read Reader, demonstrate func(context.Context, Reading) error) (Learned, error) {
	// A mistake in these should be found before anyone has done the task.
	if _, err := newParams(lesson.Params, nil); err != nil {
		return Learned{}, err
	}
	before, err := read(ctx)
	if err != nil {
		return Learned{}, err
	}
	if _, _, err := lesson.open(before); err != nil {
		return Learned{}, err
	}
	if err := demonstrate(ctx, before); err != nil {
		return Learned{}, err
	}
	for late := time.Now().Add(lesson.Within); ; {
		after, err := read(ctx)
		if err != nil {
			return Learned{}, fmt.Errorf("after the task: %w", err)
		}
		// A busy list changes before the task's own row has landed, so a lesson that leaves a param out may be early too.
		learned, complete, err := learn(lesson, before, after)
		if err == nil && complete || err != nil && !errors.Is(err, errNothing) || time.Now().After(late) {
			return learned, err
		}
		select {
		case <-time.After(readAgain):
		case <-ctx.Done():
			return Learned{}, context.Cause(ctx)
		}
	}
}

// open gives a reading's document with its name, and its sources compiled.
func (lesson Lesson) open(r Reading) (document, *contract.Contract, error) {
	doc, err := parseDocument(r.Document)
	if err != nil {
		return doc, nil, err
	}
	if lesson.Name != "" || doc.get("name") == nil {
		doc.set("name", cmp.Or(lesson.Name, doc.get("sources").keys()[0]), 0)
	}
	c, _, err := doc.unchecked(r.Addresses, lesson.Params)
	return doc, c, err
}

// learner gathers one contract.
type learner struct {
	Learned
	params []*param
	checks []check
	faults []fault
	// several is set if names must say which source they speak of.
	several bool
}

func (l *learner) saw(format string, args ...any) {
	l.Saw = append(l.Saw, fmt.Sprintf(format, args...))
}

func (l *learner) miss(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(l.Misses, text) {
		l.Misses = append(l.Misses, text)
	}
}

// maxNameRunes keeps a name that quotes a source's field within a contract's limit.
const maxNameRunes = 45

func (l *learner) name(source, name string, taken func(string) bool) string {
	if l.several {
		name += " in " + source
	}
	name = say.Clip(say.Plain(name), maxNameRunes)
	for base, n := name, 2; taken(name); n++ {
		name = fmt.Sprintf("%s (%d)", base, n)
	}
	return name
}

func (l *learner) check(source string, k check) {
	k.source, _, _ = strings.Cut(source, ".")
	k.Name = l.name(source, k.Name, func(name string) bool {
		return slices.ContainsFunc(l.checks, func(o check) bool { return o.Name == name })
	})
	l.checks = append(l.checks, k)
}

func (l *learner) fault(source string, f fault) {
	f.Name = l.name(source, f.Name, func(name string) bool {
		return slices.ContainsFunc(l.faults, func(o fault) bool { return o.Name == name })
	})
	l.faults = append(l.faults, f)
}

// learn does no I/O. complete says that some param was found, if there is any to find.
func learn(lesson Lesson, before, after Reading) (_ Learned, complete bool, err error) {
	doc, c, err := lesson.open(after)
	if err != nil {
		return Learned{}, false, err
	}
	l := &learner{several: len(after.Evidence) > 1}
	if l.params, err = newParams(lesson.Params, after.Types); err != nil {
		return Learned{}, false, err
	}
	start := slices.Clone(before.Evidence)
	var writers []func()
	for i, e := range after.Evidence {
		start[i].Name = e.Name // a list that was empty may have been named otherwise
		write, err := l.compareSource(*doc.get("sources").get(e.Name), c, c.Sources()[i], start[i], e)
		if err != nil {
			return Learned{}, false, err
		}
		writers = append(writers, write)
	}
	for _, write := range writers {
		write()
	}
	taught, facts, err := l.assemble(doc, lesson.Params, start, after)
	if err != nil {
		return Learned{}, false, err
	}
	l.replay(taught, facts, start, after.Evidence)
	unused := taught.UnusedParams()
	return l.Learned, len(unused) == 0 || len(unused) < len(c.UnusedParams()), nil
}

func (l *learner) compareSource(keys document, c *contract.Contract, s *contract.Source, before, after readback.Evidence) (write func(), _ error) {
	if bytes.Equal(before.Value, after.Value) {
		return func() { l.saw("%s: nothing changed, so no check reads it.", s.Name) }, nil
	}
	was, _ := expr.Decode(before.Value) // the verifier has just encoded both
	now, _ := expr.Decode(after.Value)
	in, field := list{name: s.Name, narrowed: len(c.UnusedParams()) < len(l.params)}, rowsField(was, now)
	if field != "" {
		in.name += "." + field
		was, _ = was.Field(field)
		now, _ = now.Field(field)
	} else if !now.IsList() {
		return l.learnThing(s.Name, was, now), nil
	}
	in.before, _ = was.Items()
	in.after, _ = now.Items()
	identity := func(row expr.Value) string { return string(row.JSON()) }
	switch key := keys.get("key"); {
	case field != "": // diff and key speak of a source's own rows, so these are counted
	case key != nil:
		in.keyed, identity = true, s.Identity
		if field, ok := strings.CutPrefix(key.Value, "item."); ok && expr.IsIdentifier(field) {
			in.keyField = field
		}
	default:
		if in.keyField = draft.KeyOf(s.Name, in.before, in.after); in.keyField == "" {
			break
		}
		keys.set("key", expr.Path("item", in.keyField), 0)
		in.keyed, identity = true, func(row expr.Value) string {
			key, _ := row.Field(in.keyField)
			return key.ArgText()
		}
	}
	changes := compare(identity, in.before, in.after)
	if len(changes) > maxChanges {
		return nil, fmt.Errorf("%d rows of %s differ, and the limit is %d; narrow the source, or leave out with `items` what changes at every reading", len(changes), s.Name, maxChanges)
	}
	if len(in.after) == 0 && field == "" {
		keys.set("allow_empty", true, 0)
		l.miss("A loss of access that shows as an empty list, as the task left %s empty and it now has `allow_empty`.", s.Name)
	}
	return l.learnList(in, changes), nil
}

// rowsField names the list that a source only wraps, as a file does its content.
func rowsField(was, now expr.Value) string {
	for _, name := range now.Names() {
		rows, _ := now.Field(name)
		former, _ := was.Field(name)
		if paging.RoleOf(name) == paging.Rows && expr.IsIdentifier(name) && rows.IsList() && former.IsList() && !now.IsResource() && !expr.Identical(rows.Val(), former.Val()) {
			return name
		}
	}
	return ""
}

// assemble writes the contract, and gives it only if it verifies the demonstration.
func (l *learner) assemble(doc document, params map[string]string, before []readback.Evidence, after Reading) (*contract.Contract, contract.Facts, error) {
	types := map[string]string{}
	for _, p := range l.params {
		types[p.name] = p.kind
	}
	if len(types) > 0 {
		doc.set("params", types, yaml.FlowStyle)
	}
	var declared *declaration
	for {
		if len(l.checks) == 0 {
			return nil, contract.Facts{}, errNothing
		}
		if doc.set("checks", l.checks, 0); len(l.faults) > 0 || doc.get("faults") != nil {
			doc.set("faults", l.faults, 0)
		}
		text, c, facts, err := doc.compile(after.Addresses, params)
		if err != nil {
			return nil, facts, fmt.Errorf("the checks that were learned make no contract: %w", err)
		}
		facts.Before, facts.Claim = c.Before(before), &readback.Claim{Status: readback.StatusDone, At: facts.OpenedAt}
		j := c.Judge(facts, after.Evidence)
		i := slices.IndexFunc(j.Checks, func(k readback.Check) bool { return k.Result != readback.Pass })
		if declared != nil && declared.check == i {
			declared.undo()
		} else if declared != nil {
			k := l.checks[declared.check]
			l.miss("An entry of %s that %s does not show. To count that list, the contract says in `unpaged` that it has no pages.", strings.Join(k.counted, " or "), k.source)
			declared = nil
		}
		if j.Verdict == readback.Verified {
			l.Contract = string(text)
			return c, facts, nil
		}
		if i < 0 || len(l.checks[i].counted) == 0 {
			return nil, facts, fmt.Errorf("the checks that were learned do not verify the demonstration itself: %s", finding(j))
		}
		k := l.checks[i]
		if declared == nil && k.inRows {
			if undo, added := doc.declareWhole(k.source, k.counted); added {
				declared = &declaration{i, undo}
				continue
			}
		}
		l.miss("A further entry in %s, as that list is not known to be whole. Add the check `%s`, and `readback check` says what it needs.", strings.Join(k.counted, " or "), k.Expect)
		l.checks, declared = slices.Delete(l.checks, i, i+1), nil
		l.faults = slices.DeleteFunc(l.faults, func(f fault) bool {
			source, _, _ := strings.Cut(f.Alter, ".")
			return source == k.source && len(f.counted) > 0 && slices.Contains(k.counted, f.counted[0])
		})
	}
}

// A declaration is an addition to unpaged, which stays only if it decides the check that it was made for.
type declaration struct {
	check int
	undo  func()
}

func finding(j readback.Judgement) string {
	return say.Finding(&readback.Run{Verdict: &j.Verdict, Checks: j.Checks, Sources: j.Sources})
}

// replay judges the negatives that `readback calibrate` would make of the demonstration.
func (l *learner) replay(c *contract.Contract, facts contract.Facts, before, after []readback.Evidence) {
	run := readback.Run{OpenedAt: facts.OpenedAt, Claim: facts.Claim, Before: facts.Before, Sources: after}
	run.Key, run.Params = facts.Key, facts.Params
	for replay := range negatives.Replays(c, &negatives.Recording{Run: run, Start: before}, nil) {
		n := Negative{Name: cmp.Or(replay.Fault, "nothing done"), Why: "it could not be replayed: " + replay.Skipped}
		if replay.Kind == readback.NegativeOtherRun {
			continue // there is only the one
		}
		if replay.Skipped == "" {
			j := c.Judge(facts, replay.Sources)
			n.Verdict, n.Why = j.Verdict, finding(j)
			if i := slices.IndexFunc(j.Checks, func(k readback.Check) bool { return k.Result == readback.Fail }); i >= 0 {
				n.Why = fmt.Sprintf("by %q", j.Checks[i].Name)
			} else if j.Verdict == readback.Verified {
				n.Why = "no check noticed: " + replay.Change
			}
		}
		l.Negatives = append(l.Negatives, n)
	}
	for _, name := range c.UnusedParams() {
		l.Negatives = append(l.Negatives, Negative{"wrong " + name, readback.Verified, "its value is in nothing that changed; read a source that shows it"})
	}
}
