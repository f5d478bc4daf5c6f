package draft

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// A way leads from one page to the next.
type way struct {
	// given is set if the reply names the next page. It is zero for a Link header, which needs no line.
	given next
	// Otherwise param is set to the expression step while there are rows left. start is its value for the first page, if it needs one.
	param, step, start string
	// shown says how the way was borne out.
	shown string
}

func (w *way) lines(t *trial, total place) next {
	if w.step == "" {
		return w.given
	}
	// Where nothing says that the list ends, only an empty page does.
	more := cmp.Or(t.moreFlag(), fmt.Sprintf("size(%s) > 0", t.items()))
	if total != nil {
		count := total.String()
		if expr.KindOf(total.in(t.whole.reply).Val()) == expr.KindText {
			count = "int(" + count + ")"
		}
		more = fmt.Sprintf("page.offset + size(%s) < %s", t.items(), count)
	}
	return next{Param: w.param, Value: quoted(more + " ? " + w.step + " : null")}
}

func (t *trial) items() string { return cmp.Or(t.keys.Items, "body") }

// moreFlag is the condition by which a page that is known not to be the last says so, if it does.
func (t *trial) moreFlag() string {
	for _, p := range places(t.small.reply) {
		switch v := p.in(t.small.reply); {
		case expr.KindOf(v.Val()) != expr.KindBool:
		case p.role() == paging.MoreFlag && v.ArgText() == "true":
			return p.String()
		case p.role() == paging.LastFlag && v.ArgText() == "false":
			return "!" + p.String()
		}
	}
	return ""
}

// findWay prefers what the source says of its next page to what can be worked out.
func (t *trial) findWay() *way {
	for _, find := range []func() *way{t.byLink, t.byMarker, t.byNumber, t.byOffset, t.byLastRow} {
		if w := find(); w != nil {
			t.paged = true
			return w
		}
	}
	return nil
}

func (t *trial) leadsOn(by next) bool {
	sheets := t.pages(t.probe, by, 2)
	if len(sheets) < 2 || !t.continues(sheets[0], sheets[1]) {
		return false
	}
	t.parts = append(t.parts, sheets[0])
	return true
}

func (t *trial) byLink() *way {
	if t.small.reply.Header.Get("Link") == "" || !t.leadsOn(next{}) {
		return nil
	}
	return &way{shown: "paging: the Link header leads to the next rows, and needs no line here"}
}

const (
	cursorParams = "cursor page_token pageToken after next_token continuation_token starting_after start_cursor marker page offset"
	// maxMarkers bounds the fields that are tried as cursors.
	maxMarkers = 6
)

var backward = regexp.MustCompile(`(?i)prev|before|^(self|first|last|current|start_?cursor)$`)

// mayLeadOn goes by the names on the way to a place, as in links.next.href.
func mayLeadOn(p place) bool {
	return !slices.ContainsFunc(p[1:], backward.MatchString) && (p.role() == paging.Token || paging.IsMarker(p.field()) ||
		slices.ContainsFunc(p[1:], func(name string) bool { return paging.RoleOf(name) == paging.VagueToken }))
}

// byMarker tries each field that may name the next page, and then the other texts under their own names.
func (t *trial) byMarker() *way {
	var markers, others []place
	for _, p := range places(t.small.reply) {
		v := p.in(t.small.reply)
		switch kind := expr.KindOf(v.Val()); {
		case len(p) < 2 || kind != expr.KindText && kind != expr.KindNumber || slices.Contains([]string{"", "true", "false"}, v.ArgText()):
		case mayLeadOn(p):
			markers = append(markers, p)
		case kind == expr.KindText && p[0] == "body" && (p.role() == paging.Unknown || p.role() == paging.Offset) && !slices.ContainsFunc(p[1:], backward.MatchString):
			others = append(others, p)
		}
	}
	// Only rows that are known to come next tell a cursor from a filter, such as the name of a folder, which brings other rows too.
	if len(t.small.ids) >= len(t.whole.ids) {
		others = nil
	}
	all := slices.Concat(markers, others)
	for i, p := range all[:min(len(all), maxMarkers)] {
		value, text := p.optional(t.list), p.in(t.small.reply).ArgText()
		if more := t.moreFlag(); more != "" {
			value = more + " ? " + p.String() + " : null"
		}
		shown := "next: " + p.String() + " leads to the next rows"
		if by := (next{URL: value}); i < len(markers) && strings.ContainsAny(text, "/?") && linkLike.MatchString(text) && t.leadsOn(by) {
			return &way{given: by, shown: shown}
		}
		names := spellings(p.field())
		if i < len(markers) {
			names = append(names, strings.Fields(cursorParams)...)
		}
		for _, name := range t.heeded(names, text) {
			if by := (next{Param: name, Value: quoted(value)}); t.leadsOn(by) {
				return &way{given: by, shown: shown}
			}
		}
	}
	return nil
}

var (
	linkLike = regexp.MustCompile(`^(https?://|[/?])`)
	nameWord = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z]+`)
)

// spellings gives the parameters that a field's name suggests: continuation-token for NextContinuationToken, among others.
func spellings(field string) []string {
	words := nameWord.FindAllString(field, -1)
	if len(words) > 1 && (strings.EqualFold(words[0], "next") || strings.EqualFold(words[0], "end")) {
		words = words[1:]
	}
	if len(words) == 0 {
		return nil
	}
	camel := strings.ToLower(words[0])
	for _, word := range words[1:] {
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	return []string{strings.ToLower(strings.Join(words, "_")), strings.ToLower(strings.Join(words, "-")), camel, field}
}

// endsAfter reports whether a page holds all known rows, and the one after it none.
func (t *trial) endsAfter(first, second sheet) bool {
	return second.listed && len(second.ids) == 0 && slices.Equal(first.ids, t.whole.ids)
}

// byNumber also finds out whether pages count from 0 or from 1, as a wrong guess would skip one.
func (t *trial) byNumber() *way {
	for _, name := range t.heeded(t.named(paging.PageNumber, "page page_number pageNumber page[number]"), "2") {
		ask := func(n int) sheet { return t.ask(t.probe.with(name, strconv.Itoa(n))) }
		start, step, first := 1, "page.number + 1", ask(1)
		var second sheet
		if agree(first.ids, t.whole.ids) {
			second = ask(2)
		} else {
			start, step, first, second = 0, "page.number", ask(0), first
		}
		if t.continues(first, second) || t.endsAfter(first, second) {
			t.parts = append(t.parts, second)
			return &way{param: name, step: step, start: strconv.Itoa(start), shown: fmt.Sprintf("next: %s counts the pages from %d", name, start)}
		}
	}
	return nil
}

// skipsOne looks for a parameter that, with this value, leaves out exactly the first row.
func (t *trial) skipsOne(names []string, value string) string {
	// One that is in the address is a filter, or starts the list midway.
	for _, name := range t.heeded(slices.DeleteFunc(names, t.address.has), value) {
		s := t.ask(t.probe.with(name, value))
		earlier := t.parts
		t.parts = append(t.parts, s)
		// A filter, such as start, could empty a list of one row too, but would not leave its total as it was.
		emptied := len(t.whole.ids) == 1 && t.endsAfter(t.whole, s) && (len(t.totals()) > 0 || name != "start" && name != "from") &&
			slices.Equal(t.ask(t.probe.with(name, "0")).ids, t.whole.ids)
		if emptied || agree(s.ids, t.whole.ids[1:]) && s.ids[0] != t.whole.ids[0] {
			return name
		}
		t.parts = earlier
	}
	return ""
}

func (t *trial) byOffset() *way {
	name := t.skipsOne(t.named(paging.Offset, "offset start skip startAt $skip page[offset]"), "1")
	if name == "" {
		return nil
	}
	return &way{param: name, step: fmt.Sprintf("page.offset + size(%s)", t.items()), shown: "next: " + name + " skips that many rows"}
}

func (t *trial) byLastRow() *way {
	if t.key == "" || len(t.whole.ids) < 2 {
		return nil
	}
	name := t.skipsOne(strings.Fields("starting_after after since_id after_id start-after marker last_id"), t.whole.ids[0])
	if name == "" {
		return nil
	}
	step := expr.Path(fmt.Sprintf("%s[size(%[1]s) - 1]", t.items()), t.key)
	return &way{param: name, step: step, shown: "next: " + name + " goes on from the row that it names"}
}
