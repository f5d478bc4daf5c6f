package teach

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"

	"github.com/readback/readback/contract/expr"
)

// A verb is what happened to a row, as diff names it.
type verb string

const (
	added   verb = "added"
	changed verb = "changed"
	removed verb = "removed"
)

// A change is what the demonstration did to one row.
type change struct {
	verb     verb
	row, was expr.Value
	// marks are facts that can say which row it is, and outcomes those that only say what became of it.
	marks, outcomes []fact
	// touched names the row's own fields that the task decided.
	touched []string
}

func (c change) facts() []fact { return slices.Concat(c.marks, c.outcomes) }

// compare matches rows as diff does. Without a key, rows that are alike stand for each other.
func compare(identity func(expr.Value) string, before, after []expr.Value) (changes []change) {
	ids, left := make([]string, len(before)), make(map[string][]expr.Value, len(before))
	for i, row := range before {
		ids[i] = identity(row)
		left[ids[i]] = append(left[ids[i]], row)
	}
	for _, row := range after {
		id := identity(row)
		if len(left[id]) == 0 {
			changes = append(changes, change{verb: added, row: row})
			continue
		}
		if was := left[id][0]; !expr.Identical(was.Val(), row.Val()) {
			changes = append(changes, change{verb: changed, row: row, was: was})
		}
		left[id] = left[id][1:]
	}
	for _, id := range ids {
		for _, row := range left[id] {
			changes = append(changes, change{verb: removed, row: row})
		}
		delete(left, id)
	}
	return changes
}

var (
	// stateName is a field of a new row whose word is part of the outcome. Others, such as who made the row, may differ.
	stateName = regexp.MustCompile(`(?i)^(\w*(status|state)|type|kind|currency|result|outcome)$`)
	// stateWord is a value that the next run will have too. One with digits is likelier an id or a time.
	stateWord = regexp.MustCompile(`^\pL[\pL _-]{0,23}$`)
	// audience is a field that says who gets a mail or an invitation.
	audience = regexp.MustCompile(`(?i)^((to|b?cc)[_-]?(recipients|addrs|address(es)?|emails?|list)?|recipients|attendees|guests|invitees)$`)
	// bookkeeping changes with every write, whatever that was, or is no value to put in a contract.
	bookkeeping = regexp.MustCompile(`(?i)version|revision|etag|updated|modified|edited|secret|password|token|^(rev|seq|lock|size|.*_by)$`)
)

// study works out the facts of a change.
func (l *learner) study(c *change) {
	now, stayed := leavesOf(c.row, nil), map[string]bool{}
	for _, old := range leavesOf(c.was, nil) {
		stayed[old.identity()] = c.verb == changed
	}
	var fresh, same []leaf
	for _, one := range now {
		if stayed[one.identity()] {
			same = append(same, one)
			continue
		}
		if fresh = append(fresh, one); len(one.path) > 0 && !one.value.IsNull() && !slices.Contains(c.touched, one.path[0].name) {
			c.touched = append(c.touched, one.path[0].name)
		}
	}
	if c.verb == added {
		c.touched = c.row.Names() // the next run may fill in what this one left empty
	}
	for _, p := range l.params {
		held, how := p.holders(fresh)
		kept, keptHow := p.holders(same)
		into := &c.marks
		// A new field, such as a label's id, may have the value by chance, where one that stayed has the param's name too.
		if keptHow < how || keptHow == how && len(kept) > 0 && p.resembles(kept[0].path) && !p.resembles(held[0].path) {
			held, how = kept, keptHow
		} else if c.verb == changed {
			into = &c.outcomes
		}
		for _, holder := range held {
			f := p.factOf(holder, how, l.params)
			f.amongOthers = c.verb != added
			*into = append(*into, f)
		}
	}
	for _, one := range fresh {
		if slices.ContainsFunc(c.facts(), func(f fact) bool { return slices.Equal(f.path, one.path) }) || one.path.inList() {
			continue
		}
		if c.verb == changed {
			c.outcomes = append(c.outcomes, l.transition(one, c.was)...)
		} else if c.verb == added && len(one.path) == 1 && stateName.MatchString(one.path.last()) && isWord(one) {
			c.outcomes = append(c.outcomes, constant(one))
		}
	}
	c.outcomes = append(c.outcomes, lengths(*c)...)
	if c.verb == added {
		c.outcomes = append(c.outcomes, otherRecipients(c.row, nil, c.facts())...)
	}
}

func isWord(l leaf) bool {
	return l.kind() == expr.KindText && stateWord.MatchString(l.value.ArgText())
}

func constant(l leaf) fact {
	literal := l.value.ArgText()
	if l.kind() == expr.KindText {
		literal = expr.Quote(literal)
	}
	return fact{path: l.path, wrong: otherValue(l.kind()), test: func(field, _ string) string { return field + " == " + literal }}
}

// transition gives what can be expected again of a field that changed, and holds no param.
func (l *learner) transition(now leaf, row expr.Value) []fact {
	was, existed := now.path.at(row)
	switch {
	case slices.ContainsFunc(now.path, func(s step) bool { return bookkeeping.MatchString(s.name) }), !existed && len(now.path) > 1:
		return nil
	case isWord(now), now.kind() == expr.KindBool, now.value.IsNull():
		return []fact{constant(now)}
	case existed && was.IsNull():
		return []fact{{path: now.path, wrong: func(string) string { return "null" }, test: func(field, _ string) string { return field + " != null" }}}
	case now.kind() != expr.KindNumber || expr.KindOf(was.Val()) != expr.KindNumber:
		return nil
	}
	from, to := ratio(was), ratio(now.value)
	sign := " + "
	if to.Cmp(from) < 0 {
		sign = " - "
	}
	step := to.Abs(to.Sub(to, from))
	f := fact{path: now.path, wrong: otherNumber}
	for _, p := range l.params {
		if p.isNumber() && ratio(p.number).Cmp(step) == 0 {
			p.becomes(expr.KindNumber)
			f.params, f.test = []string{p.name}, func(field, former string) string { return field + " == " + former + sign + p.as(expr.KindNumber) }
			return []fact{f}
		}
	}
	if len(now.path) > 1 || step.RatString() != "1" {
		return nil
	}
	f.test = func(field, former string) string { return field + " == " + former + sign + "1" }
	return []fact{f}
}

// lengths counts the lists in which a param was found, so that one recipient or label too many is noticed.
func lengths(c change) (facts []fact) {
	for _, f := range c.facts() {
		names, rest := f.path.names()
		at := f.path[:len(names)]
		if len(rest) == 0 || c.verb == removed || slices.ContainsFunc(facts, func(g fact) bool { return slices.Equal(g.path, at) }) {
			continue
		}
		list, _ := at.at(c.row)
		length := lengthOf(at, list)
		if was, _ := at.at(c.was); was.IsList() {
			length.test = func(field, former string) string {
				return fmt.Sprintf("size(%s) == size(%s)%s", field, former, plus(list.Count()-was.Count()))
			}
		}
		facts = append(facts, length)
	}
	return facts
}

// lengthOf holds a list to its length. A null or an empty text, as APIs write for no entries, must stay that.
func lengthOf(at path, list expr.Value) fact {
	f := fact{path: at, counts: true, wrong: func(field string) string { return field + " + ['one more']" }}
	switch {
	case list.IsList():
		f.test = func(field, _ string) string { return fmt.Sprintf("size(%s) == %d", field, list.Count()) }
		if list.Count() > 0 {
			f.wrong = func(field string) string { return field + " + [" + field + "[0]]" }
		}
	case list.IsNull():
		f.test, f.wrong = func(field, _ string) string { return field + " == null" }, func(string) string { return "['one more']" }
	default:
		f.test, f.wrong = func(field, _ string) string { return field + " == ''" }, otherText
	}
	return f
}

// otherRecipients counts the fields of a new row that name its audience and hold no param, so that a blind copy is noticed.
func otherRecipients(v expr.Value, at path, known []fact) (facts []fact) {
	for _, name := range v.Names() {
		inner, _ := v.Field(name)
		to := append(slices.Clip(at), step{name: name})
		switch kind := expr.KindOf(inner.Val()); {
		case kind == expr.KindMap:
			facts = append(facts, otherRecipients(inner, to, known)...)
		case !audience.MatchString(name) || slices.ContainsFunc(known, func(f fact) bool { return slices.Equal(f.path, to) }):
		case inner.IsList(), inner.IsNull(), kind == expr.KindText && inner.ArgText() == "":
			facts = append(facts, lengthOf(to, inner))
		}
	}
	return facts
}

func plus(n int) string {
	switch {
	case n < 0:
		return fmt.Sprint(" - ", -n)
	case n > 0:
		return fmt.Sprint(" + ", n)
	}
	return ""
}

// ratio reads a number exactly. One whose exponent is past reason counts as 0.
func ratio(v expr.Value) *big.Rat {
	r, ok := new(big.Rat).SetString(v.ArgText())
	if !ok {
		return new(big.Rat)
	}
	return r
}
