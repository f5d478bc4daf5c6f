package teach

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/present/say"
)

// A list is a source's rows at the two readings.
type list struct {
	name          string
	before, after []expr.Value
	// keyed says that the source has a key, and keyField is the field, if the key is no more than that.
	keyed    bool
	keyField string
	// narrowed says that its request names a param, so its rows may all be the task's.
	narrowed bool
}

// A group is the changes of one verb that the same mark picks out. With no mark, it is all of them.
type group struct {
	mark    *fact
	changes []change
}

func (g group) picks(row string) string { return conditions([]fact{*g.mark}, row, "", 0) }

var (
	// identifying is what a param or a field is called that names a piece of work, and not how it is to be done.
	identifying = regexp.MustCompile(`(?i)(id|key|ref|reference|number|order|invoice|ticket|issue|sku|slug|path|title|subject)$`)
	naming      = regexp.MustCompile(`(?i)(name|email|address|account|customer|user)$|^(to|from)$`)
)

// markRank is how well a fact tells the task's rows from other people's, or 0 if it cannot: an amount never does.
func (l *learner) markRank(in list, f fact) int {
	p := l.params[slices.IndexFunc(l.params, func(p *param) bool { return p.name == f.params[0] })]
	is := func(pattern *regexp.Regexp) bool {
		return pattern.MatchString(p.name) || pattern.MatchString(f.path.last())
	}
	switch {
	case f.path.String() == in.keyField && in.keyField != "":
		return 4
	case is(identifying):
		return 3
	case is(naming):
		return 2
	case !p.isNumber() && !in.narrowed && p.kind != "bool":
		return 1
	}
	return 0
}

// groups sorts changes into the task's, and those that somebody else made meanwhile.
func (l *learner) groups(in list, changes []change) (groups []group, others []change) {
	covered := map[string]bool{}
	for {
		var best group
		var of verb
		bestRank := 0
		for _, c := range changes {
			for _, f := range c.marks {
				// A row that only shares a value with the task's rows is no part of the task.
				if rank := l.markRank(in, f); rank > bestRank && !covered[string(c.verb)+f.params[0]] && (c.verb != changed || len(c.outcomes) > 0) {
					best.mark, of, bestRank = &f, c.verb, rank
				}
			}
		}
		if best.mark == nil {
			break
		}
		changes = slices.DeleteFunc(changes, func(c change) bool {
			if c.verb != of || !slices.ContainsFunc(c.marks, func(f fact) bool { return (group{mark: &f}).picks("r") == best.picks("r") }) {
				return false
			}
			for _, f := range c.facts() {
				for _, name := range f.params {
					covered[string(added)+name], covered[string(changed)+name], covered[string(removed)+name] = true, true, true
				}
			}
			best.changes = append(best.changes, c)
			return true
		})
		for _, v := range []verb{added, changed, removed} {
			covered[string(v)+best.mark.params[0]] = v == of // a row that is replaced is removed and added under one mark
		}
		groups = append(groups, best)
	}
	if len(groups) > 0 {
		return groups, changes
	}
	for _, v := range []verb{added, changed, removed} {
		g := group{changes: slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.verb != v })}
		if v == changed && !slices.ContainsFunc(g.changes, func(c change) bool { return len(c.outcomes) > 0 }) {
			others = g.changes
		} else if len(g.changes) > 0 {
			groups = append(groups, g)
		}
	}
	return groups, others
}

// learnList finds the task's rows at once, and leaves the writing until every param has its type.
func (l *learner) learnList(in list, changes []change) (write func()) {
	for i := range changes {
		l.study(&changes[i])
	}
	groups, others := l.groups(in, changes)
	if len(others) > 0 {
		l.saw("%s: %s changed too, in no way that the params explain. No check expects that.", in.name, say.Count(len(others), "other row"))
	}
	return func() {
		for _, g := range groups {
			l.saw("%s: %s %s.", in.name, say.Count(len(g.changes), "row"), g.changes[0].verb)
			switch {
			case g.isOneRowOf(in):
				l.writeRow(in, g)
			case in.keyed:
				l.writeKeyed(in, g, !slices.ContainsFunc(others, func(c change) bool { return c.verb == removed }) && len(groups) == 1)
			default:
				l.writeCounted(in, g, groups)
			}
			l.writeFaults(in, g)
		}
	}
}

func filtered(rows, condition string) string {
	if condition == "" {
		return rows
	}
	return rows + ".filter(r, " + condition + ")"
}

func (g group) condition() string {
	if g.mark == nil {
		return ""
	}
	return g.picks("r")
}

// describe gives a check for each distinct condition that the group's rows meet. expect words it, given how many meet it.
// The lengths of their lists get a second check, as that one may have to be left out.
func (g group) describe(expect func(condition string, rows int) string) (checks []check) {
	rows := map[string]int{}
	for _, c := range g.changes {
		values := slices.DeleteFunc(c.facts(), func(f fact) bool { return f.counts })
		described := []check{{Name: "right values", Expect: conditions(values, "r", "r._before", 0)}}
		if lists := counted(c.facts()); len(lists) > 0 {
			described = append(described, check{Name: "nothing else in its lists", Expect: conditions(c.facts(), "r", "r._before", 0), counted: lists, inRows: true})
		}
		for _, k := range described {
			if rows[k.Expect]++; rows[k.Expect] == 1 && k.Expect != "" && k.Expect != g.condition() {
				checks = append(checks, k)
			}
		}
	}
	for i, k := range checks {
		checks[i].Expect = expect(k.Expect, rows[k.Expect])
	}
	return checks
}

func counted(facts []fact) (lists []string) {
	for _, f := range facts {
		if f.counts {
			lists = append(lists, fieldName(f))
		}
	}
	return lists
}

func times(n int) string {
	if n == 1 {
		return "exactly once"
	}
	return fmt.Sprintf("exactly %d times", n)
}

// isOneRowOf reports whether the group is a row that changed, and that its mark finds among all of the list's.
func (g group) isOneRowOf(in list) bool {
	if g.mark == nil || g.mark.path.inList() || len(g.changes) > 1 || g.changes[0].verb != changed {
		return false
	}
	own, _ := g.mark.path.at(g.changes[0].row)
	alike := 0
	for _, row := range in.after {
		if v, _ := g.mark.path.at(row); expr.Identical(v.Val(), own.Val()) {
			alike++
		}
	}
	return alike == 1
}

// writeRow checks a row that changed by what it is now. diff.changed would need every list in every row to be known whole.
func (l *learner) writeRow(in list, g group) {
	rows := filtered(in.name, g.condition())
	l.check(in.name, check{Name: "the row is there", Expect: "size(" + rows + ") == 1"})
	l.writeValues(in, g, rows, "before."+in.name+".filter(was, "+g.picks("was")+")[0]")
	l.miss("A change to another row of %s.", in.name)
}

// writeValues gives each field of a group's one row a check.
func (l *learner) writeValues(in list, g group, rows, former string) {
	for _, facts := range byField(g.changes[0].facts()) {
		if text := conditions(facts, "r", former, 0); text != g.condition() {
			k := checkOf(facts, rows+".all(r, "+text+")")
			k.inRows = true
			l.check(in.name, k)
		}
	}
}

// writeKeyed checks a group through diff. alone says that no other row went.
func (l *learner) writeKeyed(in list, g group, alone bool) {
	first := g.changes[0]
	all := "diff." + in.name + "." + string(first.verb)
	rows := filtered(all, g.condition())
	l.check(in.name, check{Name: string(first.verb) + " " + times(len(g.changes)), Expect: fmt.Sprintf("size(%s) == %d", rows, len(g.changes))})
	if whole := fmt.Sprintf("size(%s) == %d", all, len(g.changes)); g.mark != nil && first.verb == removed && alone {
		l.check(in.name, check{Name: "nothing else removed", Expect: whole})
	} else if g.mark != nil {
		l.miss("A further row %s in %s with another %s, as other runs may share the list. If none does, add the check `%s`.", first.verb, in.name, g.mark.path, whole)
	}
	if len(g.changes) > 1 {
		// A row that is described in less detail may count for another too.
		for _, k := range g.describe(func(text string, n int) string { return fmt.Sprintf("size(%s) >= %d", filtered(all, text), n) }) {
			l.check(in.name, k)
		}
		return
	}
	l.writeValues(in, g, rows, "r._before")
}

// writeCounted checks a list with no key by how many of its rows are alike.
func (l *learner) writeCounted(in list, g group, all []group) {
	grew := func(condition string, by int) string {
		return fmt.Sprintf("size(%s) == size(%s)%s", filtered(in.name, condition), filtered("before."+in.name, condition), plus(by))
	}
	signs, verb := map[verb]int{added: 1, removed: -1}, g.changes[0].verb
	sign, name, net := signs[verb], string(verb)+" "+times(len(g.changes)), 0
	// Here a row that changed is one removed and one added, under the same mark.
	for _, other := range all {
		if other.condition() == g.condition() {
			net += signs[other.changes[0].verb] * len(other.changes)
		}
	}
	if net == sign*len(g.changes) {
		l.check(in.name, check{Name: name, Expect: grew(g.condition(), net)})
	} else if verb == added {
		l.check(in.name, check{Name: "right number of rows", Expect: grew(g.condition(), net)})
	}
	for _, k := range g.describe(func(text string, n int) string { return grew(text, sign*n) }) {
		l.check(in.name, k)
	}
}

// learnThing checks a source that is one thing: it came, went or changed.
func (l *learner) learnThing(name string, was, now expr.Value) (write func()) {
	c := change{verb: changed, row: now, was: was}
	switch {
	case now.IsNull():
		l.saw("%s: it is gone.", name)
		return func() { l.check(name, check{Name: "gone", Expect: name + " == null && before." + name + " != null"}) }
	case was.IsNull():
		c.verb = added
	}
	l.study(&c)
	return func() {
		if c.verb == added {
			l.check(name, check{Name: "made in this run", Expect: "before." + name + " == null && " + name + " != null"})
		} else if len(c.outcomes) == 0 {
			l.saw("%s: nothing changed in it that the next run would repeat.", name)
			return
		}
		l.saw("%s: it was %s.", name, c.verb)
		for _, facts := range byField(c.facts()) {
			l.check(name, checkOf(facts, conditions(facts, name, "before."+name, 0)))
		}
		l.alter(name, "", c.facts())
		l.unchecked(name, c)
	}
}

// byField gathers the facts about one field, so that each field gets a check.
func byField(facts []fact) (fields [][]fact) {
	for _, f := range facts {
		names, _ := f.path.names()
		i := slices.IndexFunc(fields, func(others []fact) bool {
			other, _ := others[0].path.names()
			return slices.Equal(names, other) && others[0].counts == f.counts
		})
		if i < 0 {
			i, fields = len(fields), append(fields, nil)
		}
		fields[i] = append(fields[i], f)
	}
	return fields
}

func fieldName(f fact) string {
	names, _ := f.path.names()
	return cmp.Or(strings.Join(names, "."), "value")
}

func checkOf(facts []fact, expect string) check {
	if f := facts[0]; f.counts {
		return check{Name: "nothing else in " + fieldName(f), Expect: expect, counted: counted(facts)}
	}
	return check{Name: "right " + fieldName(facts[0]), Expect: expect}
}

// writeFaults declares the ways in which the group's work could be wrong. Doing nothing needs no declaring.
func (l *learner) writeFaults(in list, g group) {
	first, where := g.changes[0], ""
	if first.verb == removed {
		return
	}
	if g.mark != nil {
		where = g.picks("item")
	}
	key, _ := first.row.Field(in.keyField)
	twice := fault{Name: "done twice", Duplicate: in.name, Where: where}
	given := slices.IndexFunc(first.facts(), func(f fact) bool { return in.keyed && f.path.String() == in.keyField })
	if given >= 0 && first.verb == added {
		l.miss("Doing it twice, if that writes the same %s again: %s then shows one row.", in.keyField, in.name)
	}
	switch {
	case first.verb == changed, given >= 0 && !first.facts()[given].openEnded:
	case !in.keyed:
		l.fault(in.name, twice)
	case in.keyField != "" && !strings.Contains(in.keyField, "."):
		twice.Field, twice.To = in.keyField, expr.Path("item", in.keyField)+" + '-again'"
		if expr.KindOf(key.Val()) == expr.KindNumber {
			twice.To = expr.Path("item", in.keyField) + " + 1000000000"
		}
		l.fault(in.name, twice)
	}
	l.alter(in.name, where, first.facts())
	l.unchecked(in.name, first, in.keyField)
}

func (l *learner) alter(source, where string, facts []fact) {
	for _, field := range byField(facts) {
		f := field[0]
		names, _ := f.path.names()
		// A fault's field is a path with dots, which cannot name a field that has one.
		if f.wrong != nil && !slices.ContainsFunc(names, func(name string) bool { return name == "" || strings.Contains(name, ".") }) {
			name := "wrong "
			if f.counts {
				name = "one more in "
			}
			l.fault(source, fault{
				Name: name + fieldName(f), Alter: source, Where: where, Field: strings.Join(names, "."),
				To: spoiled(field, expr.Path("item", names...), len(names)), counted: counted(field),
			})
		}
	}
}

// shownFields is how many characters of field names a note lists.
const shownFields = 240

// unchecked says which fields got a value that no check reads, and which checks may rest on chance.
func (l *learner) unchecked(source string, c change, known ...string) {
	holders := map[string][]string{}
	for _, f := range c.facts() {
		if len(f.path) > 0 {
			known = append(known, f.path[0].name)
		}
		for _, name := range f.params {
			holders[name] = append(holders[name], f.path.String())
		}
	}
	if rest := slices.DeleteFunc(slices.Clone(c.touched), func(name string) bool { return slices.Contains(known, name) }); len(rest) > 0 {
		l.miss("A wrong value in the other fields of %s: %s. To have one checked, give its value as a --param.", source, say.Clip(strings.Join(rest, ", "), shownFields))
	}
	for _, p := range l.params {
		if fields := holders[p.name]; len(fields) > 1 {
			l.saw("%s: the value of %s is in %s, so each is checked. If one has it by chance, teach again with a rarer value.", source, p.name, strings.Join(fields, " and "))
		}
	}
}
