package paging

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback/contract/expr"
)

// sign is what one field beside a list says of it. From signUnknown on, a greater sign is harder to outweigh.
type sign uint8

const (
	signQuiet sign = iota
	// signNoToken is a field that would lead to the next page, and is empty.
	signNoToken
	signEnds
	signCounts
	// signUnknown could mean anything. Any proof outweighs it, and so does unpaged.
	signUnknown
	// signFull is a page size that the rows come up to. A count outweighs it, and so does an empty token.
	signFull
	// signMarker speaks of further rows. Only the reply's word that it ends outweighs it, or the contract's next or total.
	signMarker
	// signShort is a count that the rows fall short of. Only the contract's total outweighs it.
	signShort
	// signHoles says that rows are missing, wherever the list ends.
	signHoles
)

// neighbour is a field or a header that stands beside a list.
type neighbour struct {
	// name is how unpaged names it, and path how an expression reaches it.
	name, path string
	value      ref.Val
	role       Role
	// inResource is set in a thing with an identity, where an ordinary word keeps its ordinary meaning.
	inResource bool
	// amongPaging is set inside an object such as meta or links.
	amongPaging bool
}

// measure is the list that neighbours are held against.
type measure struct {
	name string
	// rows counts this page; all counts the pages before it too.
	rows, all int
	// later is set on a page after the first.
	later bool
}

var finalOutcome = regexp.MustCompile(`(?i)^(ok|success|successful|succeeded|complete|completed|done|200)$`)

// isNone tells the ways in which APIs write "none".
func isNone(v ref.Val) bool {
	if o, ok := v.(*expr.Object); ok {
		return !slices.ContainsFunc(o.Members, func(m expr.Member) bool {
			return !isNone(m.Value) || says(m.Value, "false") && SpeaksOfTheEnd(m.Name)
		})
	}
	if items, ok := expr.ItemsOf(v); ok {
		return len(items) == 0
	}
	return expr.KindOf(v) == expr.KindNull || slices.Contains([]string{"", "false", "0"}, expr.TextOf(v))
}

func says(v ref.Val, word string) bool {
	return (expr.KindOf(v) == expr.KindBool || expr.KindOf(v) == expr.KindText) && strings.EqualFold(expr.TextOf(v), word)
}

// countIn reads a count, which a header sends as text and Elasticsearch as {"value": 2, "relation": "eq"}.
func countIn(v ref.Val) (int, bool) {
	if o, ok := v.(*expr.Object); ok {
		if relation, stated := o.Lookup("relation"); stated && !says(relation, "eq") {
			return 0, false
		}
		v, _ = o.Lookup("value")
	}
	switch v := v.(type) {
	case types.Int:
		return int(v), v >= 0
	case types.String:
		n, err := strconv.Atoi(string(v))
		return n, err == nil && n >= 0
	}
	return 0, false
}

// sign accepts only what is known to be harmless. vague is set if the sign rests on an ordinary word, which unpaged may explain.
func (n neighbour) sign(list measure) (s sign, vague bool) {
	role := n.role
	if s, vague, isCount := n.signOfCount(role, list); isCount {
		return s, vague
	}
	switch blank := isNone(n.value); {
	case role == MoreFlag && says(n.value, "false"), role == LastFlag && says(n.value, "true"), role == SyncToken && !blank:
		return signEnds, false
	case role == MoreFlag && !blank, role == LastFlag && says(n.value, "false"):
		return signMarker, false
	case says(n.value, "false") && (role == VagueLast || SpeaksOfTheEnd(n.name)):
		return signMarker, true
	case role == VagueLast && says(n.value, "true"):
		return signQuiet, false
	case (role == Token || role == VagueToken) && blank:
		return signNoToken, false
	case blank, role == Earlier && list.later:
		return signQuiet, false
	case role == CutFlag, role == Trouble, role == Earlier:
		return signHoles, true
	case role == VagueToken:
		return signMarker, true
	case role == Token, IsMarker(n.name):
		return signMarker, false
	case n.isHarmless(role):
		return signQuiet, false
	}
	return signUnknown, false
}

func (n neighbour) isHarmless(role Role) bool {
	switch plain := Plain(n.name); {
	case plain == "self" || plain == "shards" || plain == "jsonapi":
		return true
	case plain == "first" || plain == "last":
		// Elsewhere either may be the id to go on from.
		return says(n.value, "true") || n.amongPaging && strings.Contains(string(expr.AppendJSON(nil, n.value)), "/")
	case !expr.IsScalar(n.value), !n.inResource && SpeaksOfAPart(expr.TextOf(n.value)):
		return false
	}
	return role == AboutReply || role == AboutThing && !n.amongPaging || role == Outcome && finalOutcome.MatchString(expr.TextOf(n.value))
}

func (n neighbour) signOfCount(role Role, list measure) (s sign, vague, isCount bool) {
	stated, ok := countIn(n.value)
	ofList := Counts(n.name, list.name)
	choose := func(holds bool, then, otherwise sign) sign {
		if holds {
			return then
		}
		return otherwise
	}
	switch {
	case !ok:
		return 0, false, false
	case role == Total, ofList && strings.Contains(Plain(n.name), "total"):
		return choose(stated == list.all, signCounts, signShort), false, true
	case role == VagueTotal && !n.inResource:
		return choose(stated == list.all, signCounts, signShort), true, true
	case ofList, role == Count:
		// It may count this page only, so it can show a lack and nothing else.
		if stated == list.rows || stated == list.all {
			return signQuiet, false, true
		}
		return choose(stated > list.all, signShort, signUnknown), !ofList, true
	case role == PageSize:
		return choose(stated > list.rows || stated == 0, signQuiet, signFull), true, true
	case role == PageCount:
		return choose(stated <= 1, signEnds, signMarker), true, true
	case role == PageNumber:
		return choose(stated <= 1 || list.later, signQuiet, signHoles), true, true
	case role == Offset:
		// Some APIs give the offset of the next page, and some count from 1.
		return choose(stated == 0 || list.later, signQuiet, signUnknown), true, true
	}
	return 0, false, false
}

var (
	wholeRange     = regexp.MustCompile(`^\D*(?:0-\d+|\*)/(\d+)$`)
	linkRelation   = regexp.MustCompile(`(?i)\brel\s*=\s*(?:"([^"]*)"|([^\s;,]+))`)
	quietRelations = regexp.MustCompile(`(?i)^(next|self|current|first|last|pre(load|connect|fetch)|alternate|canonical|describedby|deprecation|sunset|profile|license|help|service-\w+|https?:.*)$`)
)

var (
	linkEntry = regexp.MustCompile(`<([^>]*)>[^<]*?(?i:\brel\s*=\s*"?(first|last|self|current)\b)`)
	firstPage = regexp.MustCompile(`(?i)[?&](page|offset)=[01](&|$)`)
)

// endsElsewhere reports whether a Link header has a last page that is not known to be the first.
func endsElsewhere(header string) bool {
	targets := map[string]string{}
	for _, match := range linkEntry.FindAllStringSubmatch(header, -1) {
		targets[strings.ToLower(match[2])] = match[1]
	}
	last := targets["last"]
	return !slices.Contains([]string{"", targets["first"], targets["self"], targets["current"]}, last) && !firstPage.MatchString(last)
}

// headerSign is sign for a header. The chain of pages follows a Link with rel=next, so that one is quiet here.
func (n neighbour) headerSign(list measure) (s sign, vague bool) {
	switch text := expr.TextOf(n.value); n.name {
	case "link":
		for _, match := range linkRelation.FindAllStringSubmatch(text, -1) {
			for relation := range strings.FieldsSeq(match[1] + match[2]) {
				if !quietRelations.MatchString(relation) && !list.later {
					return signMarker, true
				}
			}
		}
		if !list.later && endsElsewhere(text) {
			return signUnknown, false
		}
		return signQuiet, false
	case "content-range":
		if match := wholeRange.FindStringSubmatch(text); match != nil && match[1] == strconv.Itoa(list.all) {
			return signCounts, false
		}
		return signUnknown, false
	}
	name := HeaderField(n.name)
	s, vague = neighbour{name: name, value: n.value, role: RoleOf(name)}.sign(list)
	switch kind := KindOfHeader(n.name); {
	case kind == HarmlessHeader && s == signUnknown:
		return signQuiet, false
	case kind == PagingHeader && s == signUnknown:
		return signMarker, true
	}
	return s, vague
}
