package webpage

import (
	"path"
	"slices"
	"strings"
)

// Control is something that could bring further rows: a link, a button or anything else that
// answers a click, or work that the page does by itself, such as listening to a socket.
type Control struct {
	// Label is its text or, for want of one, its tag with its id or class.
	Label string `json:"label"`
	// Link is empty unless a click does no more than load that address.
	Link  string `json:"link"`
	Place Place  `json:"place"`
	// Group is the tags on the way to it, which the controls of one pager share.
	Group string `json:"group"`
	// Options are those of a drop-down list, the chosen one first.
	Options []string `json:"options"`
	// Inert says that it is of a kind that is known to bring no rows, such as a menu or a search form.
	Inert bool `json:"inert"`
	// Named says that it is the contract's next or more, and Disabled that it cannot be used.
	Named    bool `json:"named"`
	Disabled bool `json:"disabled"`
	// Next is rel=next. Current marks the number of the page that is shown.
	Next    bool `json:"next"`
	InPager bool `json:"inPager"`
	Current bool `json:"current"`
}

// Script is the label that stands for the scripts of a page that is read without a browser.
const Script = "script"

// InRow goes before the label of a control in the last row. Only one that matches Rest counts: any other is taken to be that row's own.
const InRow = "in a row: "

// Place is where a control stands, as seen from the list.
type Place string

// The places. A control that has none is apart from the list, as in the site's header or a side bar.
const (
	// Above is the block just before the rows, and Below all that follows the first of them.
	Above Place = "above"
	Below Place = "below"
	// Foot is the site's footer.
	Foot Place = "foot"
)

// weight is how much a control speaks against a list being whole.
type weight uint8

const (
	harmless weight = iota
	// faint counts only if nothing vouches for the list, and strong until the contract names the control.
	faint
	strong
)

var (
	// everyday labels are known to do something other than show rows, unless they have one of rowWords too.
	everyday = pattern(`^[^\pL\d]*(export|download|print|save|copy|share|refresh|reload|search|find|filter|sort|apply|reset|clear|close|dismiss|cancel|` +
		`new|create|add|make|issue|request|edit|update|delete|remove|import|upload|send|submit|approve|reject|accept|decline|mark|select|pay|refund|subscribe|` +
		`(sign|log) ?(in|on|out|off|up)|register|home|dashboard|back|return|prev(ious)?|first|newer|top|skip to|help|faq|support|contact|feedback|about|docs|documentation|` +
		`privacy|terms|legal|imprint|cookies?|settings|preferences|(my )?(account|profile)|notifications|(open |toggle )?(main |user )?(menu|navigation|sidebar)|` +
		`(toggle |switch )?(dark|light|theme|language)|csv|pdf|excel|learn more|ok|got it)\b|^[‹«<←]+$`)
	rowWords = pattern(`\b(more|next|older|earlier|further|rest|remaining|others?|another|additional|hidden|rows|page \d+)\b`)
	// knownParam matches the parameters that order, dress or filter a list, and do not page it.
	knownParam = pattern(`^(_|sort.*|order([_-]?(by|dir.*))?|dir(ection)?|lang(uage)?|locale|hl|format|export|download|print|theme|utm_.*|` +
		`q|query|search|filter.*|state|status|type|labels?|tags?|category|assignee|author|poster|milestone|project|year|month)$`)
	cursorParam = pattern(`cursor|after|before|token|marker|continu|next|more|older|(^|[_-])(all|limit|max_?id|until)$`)
	digits      = pattern(`\d+`)
)

// weigh takes every control for a way to further rows, unless it is known to be none.
func (c Control) weigh(here place, rows int) weight {
	near := faint
	if c.Place != "" {
		near = strong
	}
	switch {
	case c.Inert || c.Disabled || c.Named || c.Current:
		return harmless
	case c.Options != nil:
		return min(near, c.weighChoice(rows))
	case everyday.MatchString(c.Label) && (!rowWords.MatchString(c.Label) || strings.EqualFold(c.Label, "learn more")):
		return harmless
	case c.Link == "":
		return near
	}
	there := placeOf(c.Link)
	switch {
	case there.list == here.list:
		return here.weighQuery(there, near)
	case c.Place == Below && (seeAll.MatchString(c.Label) || there.continues(here)), c.Place == Above && seeAll.MatchString(c.Label):
		return strong
	case c.Place != "" && c.InPager:
		return strong
	case there.continues(here) && strings.Contains(here.list, "/"), c.Place == Below && !strings.HasPrefix(here.list+"/", there.list+"/"):
		return faint
	}
	return harmless
}

// weighChoice knows a drop-down list of page sizes with room to spare, and one of filters ahead of the rows.
func (c Control) weighChoice(rows int) weight {
	numbers := make([]int, len(c.Options))
	for i, option := range c.Options {
		numbers[i] = count(digits.FindString(option))
	}
	switch {
	case len(numbers) < 2:
		return harmless
	case slices.Contains(numbers, 1) && slices.Contains(numbers, 2), numbers[0] == rows && rows > 0:
		return strong
	case numbers[0] > rows || c.Place != Below:
		return harmless
	}
	return strong
}

// weighQuery weighs a link to the same list, by what it adds to the address.
func (p place) weighQuery(there place, near weight) (w weight) {
	for name, values := range there.query {
		switch value := strings.Join(values, ","); {
		case value == strings.Join(p.query[name], ","), knownParam.MatchString(name):
		case isPageParam(name) && digits.FindString(value) == value && there.page <= p.page:
		case cursorParam.MatchString(name):
			return strong
		default:
			w = near
		}
	}
	return w
}

// continues reports whether an address looks made from another: /refunds/all or /refunds-2.html from /refunds.html.
func (p place) continues(from place) bool {
	host, rest, _ := strings.Cut(from.list, "/")
	stem := strings.TrimSuffix(host+"/"+strings.TrimSuffix(rest, path.Ext(rest)), "/")
	return strings.HasPrefix(p.list, stem) || digits.ReplaceAllString(p.list, "0") == digits.ReplaceAllString(from.list, "0")
}
