package draft

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// A place is where something stands in a reply: "body" or "headers", and then the names that lead to it.
type place []string

func (p place) name() string { return p[len(p)-1] }

func (p place) String() string { return expr.Path(p[0], p[1:]...) }

// optional is an expression that gives nothing where the place is missing, as a cursor may be on a last page.
// What it shares with the way to the list must be there.
func (p place) optional(list place) string {
	text := p[0]
	for i := 1; i < len(p); i++ {
		step := expr.Path("", p[i])
		if i >= len(list) || !slices.Equal(p[:i+1], list[:i+1]) {
			step = step[:1] + "?" + step[1:]
		}
		text += step
	}
	return text
}

func (p place) in(reply contract.Reply) expr.Value {
	v := reply.Body
	if p[0] == "headers" {
		v = expr.Value{Raw: expr.HeadersOf(reply.Header)}
	}
	for _, name := range p[1:] {
		v, _ = v.Field(name)
	}
	return v
}

// role is what the place's name usually means.
func (p place) role() paging.Role { return paging.RoleOf(p.field()) }

func (p place) field() string {
	if p[0] == "headers" {
		return paging.HeaderField(p.name())
	}
	return p.name()
}

func (p place) count(reply contract.Reply) (int, bool) {
	v := p.in(reply)
	if !expr.IsScalar(v.Val()) {
		return 0, false
	}
	n, err := strconv.Atoi(v.ArgText())
	return n, err == nil && n >= 0
}

// maxDepth is how far into a reply lists and markers are looked for.
const maxDepth = 6

// places gives all that is no map in a reply, outside its lists.
func places(reply contract.Reply) (found []place) {
	var walk func(v expr.Value, at place)
	walk = func(v expr.Value, at place) {
		if expr.KindOf(v.Val()) != expr.KindMap {
			found = append(found, at)
		} else if len(at) <= maxDepth {
			for _, name := range v.Names() {
				inner, _ := v.Field(name)
				walk(inner, append(slices.Clip(at), name))
			}
		}
	}
	walk(reply.Body, place{"body"})
	for _, name := range slices.Sorted(maps.Keys(reply.Header)) {
		if name = strings.ToLower(name); !paging.NeverPages(name) && paging.KindOfHeader(name) != paging.HarmlessHeader {
			found = append(found, place{"headers", name})
		}
	}
	return found
}

// lists gives the places of a reply's lists, the likeliest first. A thing with an identity has none: its lists are its fields.
func lists(reply contract.Reply, words []string) (found []place) {
	all := places(reply)
	score := func(p place) (n int) {
		rows, _ := p.in(reply).Items()
		for _, sign := range []bool{
			len(rows) > 0 && expr.KindOf(rows[0].Val()) == expr.KindMap && p.role() != paging.Trouble && !paging.Holds(p.name()),
			p.role() == paging.Rows || slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, p.name()) }) ||
				slices.ContainsFunc(all, func(other place) bool { return paging.Counts(other.name(), p.name()) }),
		} {
			if sign {
				n += 2
			}
		}
		if p.role() == paging.Rows || p.role() == paging.Unknown && len(rows) == 0 {
			n++
		}
		return n
	}
	for _, p := range all {
		if p.in(reply).IsList() && (!inResource(reply, p) || p.role() == paging.Rows && len(p) == 2) {
			found = append(found, p)
		}
	}
	slices.SortStableFunc(found, func(a, b place) int {
		return cmp.Or(score(b)-score(a), len(a)-len(b), b.in(reply).Count()-a.in(reply).Count())
	})
	return found
}

func inResource(reply contract.Reply, p place) bool {
	for i := 1; i < len(p); i++ {
		if p[:i].in(reply).IsResource() {
			return true
		}
	}
	return false
}

// keyNames are the fields that name a row, the best first. Another field, such as a customer's id, may differ only by chance.
var keyNames = strings.Fields("id uuid guid sid gid key sha * number path slug href url link name")

// KeyOf gives the field that tells the rows of a list apart in each of its readings, or nothing.
func KeyOf(list string, readings ...[]expr.Value) string {
	rows := slices.Concat(readings...)
	if len(rows) == 0 {
		return ""
	}
	for _, plain := range keyNames {
		if plain == "*" {
			plain = strings.TrimSuffix(paging.Plain(list), "s") + "id"
		}
		for _, field := range rows[0].Names() {
			if paging.Plain(field) == plain && !slices.ContainsFunc(readings, func(rows []expr.Value) bool { return !tellsApart(field, rows) }) {
				return field
			}
		}
	}
	return ""
}

func tellsApart(field string, rows []expr.Value) bool {
	seen := make(map[string]bool, len(rows))
	for _, row := range rows {
		v, _ := row.Field(field)
		if v.IsNull() || !expr.IsScalar(v.Val()) || seen[v.ArgText()] {
			return false
		}
		seen[v.ArgText()] = true
	}
	return true
}
