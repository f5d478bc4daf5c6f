package teach

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// A param is one of the demonstration's values.
type param struct {
	name, text string
	// number is the value, if text is a number as JSON writes it.
	number expr.Value
	// kind is the param's type. Unless it is fixed, the fields that hold the value decide it, so it is read only when checks are written.
	kind  string
	fixed bool
}

func newParams(texts, types map[string]string) (params []*param, err error) {
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		p := &param{name: name, text: texts[name], kind: cmp.Or(types[name], "string"), fixed: types[name] != ""}
		if strings.TrimSpace(p.text) == "" {
			return nil, fmt.Errorf("the param %s is empty, so it cannot be found in a row", name)
		}
		if i := slices.IndexFunc(params, func(other *param) bool { return other.text == p.text }); i >= 0 {
			return nil, fmt.Errorf("the params %s and %s have the same value, so their fields could not be told apart; use different values", params[i].name, name)
		}
		if v, err := expr.Decode([]byte(p.text)); err == nil && expr.KindOf(v.Val()) == expr.KindNumber {
			p.number = v
		}
		params = append(params, p)
	}
	return params, nil
}

func (p *param) isNumber() bool { return !p.number.IsNull() }

// becomes notes that a field holds the param as that kind of value.
func (p *param) becomes(kind expr.Kind) {
	switch {
	case p.fixed:
	case kind == expr.KindBool:
		p.kind = "bool"
	case kind == expr.KindNumber && strings.ContainsAny(p.text, ".eE"):
		p.kind = "number"
	case kind == expr.KindNumber:
		p.kind = "int"
	}
}

// as writes the param for comparing with that kind of value.
func (p *param) as(kind expr.Kind) string {
	name := expr.Path("params", p.name)
	switch isText := p.kind == "string"; {
	case kind == expr.KindNumber && isText:
		return "decimal(" + name + ", '.')"
	case kind == expr.KindBool && isText:
		return "bool(" + name + ")"
	case kind == expr.KindText && !isText:
		return "string(" + name + ")"
	}
	return name
}

func (p *param) resembles(at path) bool {
	own := paging.Plain(p.name)
	return slices.ContainsFunc(at, func(s step) bool {
		other := paging.Plain(s.name)
		return own == other || min(len(own), len(other)) > 3 && (strings.Contains(own, other) || strings.Contains(other, own))
	})
}

// A holding is how a leaf holds a param, the closest first.
type holding uint8

const (
	exactly holding = iota
	// asNumeral is a text that reads as the param's number, as $12.00 does.
	asNumeral
	asPart
	notAtAll
)

var timeText = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:`)

func (p *param) heldBy(l leaf) holding {
	text := l.value.ArgText()
	switch kind := l.kind(); {
	case kind == expr.KindNumber && p.isNumber() && expr.Identical(l.value.Val(), p.number.Val()),
		kind == expr.KindBool && text == p.text && p.resembles(l.path):
		return exactly
	case kind != expr.KindText:
		return notAtAll
	case p.isNumeral(text) && (text != p.text || strings.Contains(text, ".")):
		return asNumeral // 12.50 is as often written 12.5
	case text == p.text:
		return exactly
	case !timeText.MatchString(text) && p.indexIn(text) >= 0:
		return asPart
	}
	return notAtAll
}

func (p *param) isNumeral(text string) bool {
	if !p.isNumber() || len(text) > maxNumeral {
		return false
	}
	n, err := expr.ReadNumber(text, "", false)
	return err == nil && expr.Identical(n, p.number.Val())
}

const maxNumeral = 40

var (
	endsInWord   = regexp.MustCompile(`([\pL\pN]|\d[.,:-])$`)
	startsInWord = regexp.MustCompile(`^([\pL\pN]|[.,:-]\d)`)
)

// indexIn finds the value as a word of its own: A-17 is not in A-170.
func (p *param) indexIn(text string) int {
	for from := 0; ; from++ {
		i := strings.Index(text[from:], p.text)
		if i < 0 {
			return -1
		}
		if from += i; !endsInWord.MatchString(text[max(0, from-utf8.UTFMax):from]) && !startsInWord.MatchString(text[from+len(p.text):]) {
			return from
		}
	}
}

// holders gives the leaves that hold the param most closely. Of several, it takes those with its name, and then the outermost.
func (p *param) holders(leaves []leaf) (best []leaf, how holding) {
	rank := func(l leaf) []int {
		held := p.heldBy(l)
		if held == notAtAll {
			return nil
		}
		unlike, length := 1, 0
		if p.resembles(l.path) {
			unlike = 0
		}
		if held == asPart {
			length = len(l.value.ArgText()) // a subject is likelier to keep its wording than a body is
		}
		return []int{int(held / asPart), unlike, int(held), length, len(l.path)}
	}
	var least []int
	for _, l := range leaves {
		switch r := rank(l); {
		case r == nil:
		case least == nil || slices.Compare(r, least) < 0:
			best, least = []leaf{l}, r
		case slices.Equal(r, least):
			best = append(best, l)
		}
	}
	if best == nil {
		return nil, notAtAll
	}
	return best, p.heldBy(best[0])
}

func otherText(string) string         { return "'wrong'" }
func otherNumber(field string) string { return field + " + 1" }
func otherBool(field string) string   { return "!" + field }

func otherValue(kind expr.Kind) func(string) string {
	switch kind {
	case expr.KindNumber:
		return otherNumber
	case expr.KindBool:
		return otherBool
	default:
		return otherText
	}
}

// factOf says that a leaf holds the param as it does now. all has the params that may share a text with it.
func (p *param) factOf(l leaf, how holding, all []*param) fact {
	f := fact{path: l.path, params: []string{p.name}, wrong: otherValue(l.kind())}
	switch how {
	case exactly:
		p.becomes(l.kind())
		f.test = func(field, _ string) string { return field + " == " + p.as(l.kind()) }
	case asNumeral:
		p.becomes(expr.KindNumber)
		f.test = func(field, _ string) string { return "decimal(" + field + ") == " + p.as(expr.KindNumber) }
		f.wrong = func(field string) string { return "string(decimal(" + field + ") + 1)" }
	default:
		f.test, f.openEnded = p.partOf(l.value.ArgText(), all)
	}
	return f
}

// contextRunes is how much wording on each side of a value a check keeps.
const contextRunes = 12

// partOf holds a text to the words next to the value, which keeps A-17 from passing for A-170.
// It stops at a digit, as that is likely to differ in the next run, and at another param.
func (p *param) partOf(text string, all []*param) (_ func(field, _ string) string, openEnded bool) {
	at := p.indexIn(text)
	left, right := text[:at], text[at+len(p.text):]
	starts, ends := true, true
	for _, other := range all {
		if i := strings.LastIndex(left, other.text); i >= 0 && i+len(other.text) < len(left) {
			left, starts = left[i+len(other.text):], false
		}
		if i := strings.Index(right, other.text); i > 0 {
			right, ends = right[:i], false
		}
	}
	near := func(runes []rune) ([]rune, bool) {
		n := min(len(runes), contextRunes)
		if i := slices.IndexFunc(runes[:n], unicode.IsDigit); i > 0 {
			n = i
		}
		return runes[:n], n == len(runes)
	}
	mirrored := []rune(left)
	slices.Reverse(mirrored)
	before, allBefore := near(mirrored)
	slices.Reverse(before)
	after, allAfter := near([]rune(right))
	starts, ends = starts && allBefore, ends && allAfter
	return func(field, _ string) string {
		wanted := strings.Join(slices.DeleteFunc([]string{expr.Quote(string(before)), p.as(expr.KindText), expr.Quote(string(after))},
			func(part string) bool { return part == "''" }), " + ")
		switch {
		case starts && ends:
			return field + " == " + wanted
		case starts:
			return field + ".startsWith(" + wanted + ")"
		case ends:
			return field + ".endsWith(" + wanted + ")"
		}
		return field + ".contains(" + wanted + ")"
	}, !ends
}
