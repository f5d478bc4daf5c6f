package draft

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/PuerkitoBio/goquery"

	"github.com/readback/readback/verifiers/browser/webpage"
)

// maxRowSets bounds the sets of elements that are tried as a page's rows.
const maxRowSets = 3

// draftPage proposes rows and fields, and keeps a way on or a total only if reading by it bears it out. It never says `unpaged`.
func (d *Drafter) draftPage(ctx context.Context) (Draft, error) {
	name, body := d.address.sourceName(""), target{CSS: "body"}
	s := source{Browser: page{
		URL: d.address.String() + d.address.fragment, Login: d.request.Login, Origins: d.request.Origins, Items: body, Fields: map[string]target{"text": {}},
	}}
	if strings.Contains(s.Browser.URL, "${secret:") || holdsSecret(d.address.fragment) {
		return Draft{}, errors.New("a part of the page's address could be a secret, which a page cannot keep; if it is none, give it as a --param")
	}
	c, facts, err := d.compile(name, s)
	if err != nil {
		return Draft{}, err
	}
	html, err := d.verifier.SamplePage(ctx, c, facts)
	if err != nil {
		return Draft{}, fmt.Errorf("as a web page: %w", err)
	}
	doc, err := goquery.NewDocumentFromReader(strings.NewReader(html))
	if err != nil {
		return Draft{}, err
	}
	if doc.Find("input[type=password]").Length() > 0 {
		return Draft{}, errors.New("the page asks for a password; sign in with `readback login`, and give --login")
	}
	sets := rowSets(doc, d.request.Items)
	if len(sets) == 0 {
		return Draft{}, errors.New("no rows were found on the page; open one that shows two or more, or give their CSS selector with --items")
	}
	var first Draft
	for i, set := range sets[:min(len(sets), maxRowSets)] {
		s.Browser.Items, s.Browser.Fields = target{CSS: set.selector}, set.fields
		draft, err := d.readOn(ctx, name, s, doc, set)
		if err != nil || draft.Evidence.Resolved {
			draft.ToDo = append(draft.ToDo, "The rows and fields are proposals. Fields are text until you add `as: number` or `as: time`, and a list with no rows needs `empty`.")
			return draft, err
		} else if i == 0 {
			first = draft
		}
	}
	return first, nil
}

// readOn reads the rows by the page's own way on, if it has one, and then by its count of them.
func (d *Drafter) readOn(ctx context.Context, name string, s source, doc *goquery.Document, set rowSet) (Draft, error) {
	onward := s
	onward.Browser.Next, onward.Browser.More = wayOn(doc, set, d.address)
	e, err := d.read(ctx, name, onward)
	var found []string
	switch hasWay := onward.Browser.Next != (target{}) || onward.Browser.More != (target{}); {
	case err != nil:
		return Draft{}, err
	case !hasWay:
	case e.Resolved && e.Items > set.rows.Length():
		s, found = onward, append(found, "Confirmed the way on: it leads to further rows, and ends.")
	case !e.Resolved:
		return conclude(onward, e), nil
	default:
		// It brought no rows, so nothing shows that it is this list's.
		if e, err = d.read(ctx, name, s); err != nil {
			return Draft{}, err
		}
	}
	if counted := s; e.Resolved {
		if counted.Browser.Total = totalOn(doc, set, e.Items); counted.Browser.Total != (target{}) {
			again, err := d.read(ctx, name, counted)
			if err != nil {
				return Draft{}, err
			} else if isWhole(again) {
				s, e, found = counted, again, append(found, "Confirmed total: the rows add up to it.")
			}
		}
	}
	draft := conclude(s, e)
	draft.Found = append(draft.Found, found...)
	return draft, nil
}

var (
	nextLabel  = regexp.MustCompile(`(?i)^\W*(go to )?(next( page)?|older)\W*$`)
	moreLabel  = regexp.MustCompile(`(?i)^\W*(load|show|view|see) (more|older)\b.{0,20}$`)
	pageInPath = regexp.MustCompile(`(?i)/(page|p)[/-]?\d+/?$|/$`)
	// ofAll is "1–20 of 57", which speaks of the whole list even if that has one page.
	ofAll = regexp.MustCompile(`(?i)\d ?(-|–|to) ?\d+ of \d`)
)

// wayOn finds the control that leads to the list's next page, or that adds rows to it.
func wayOn(doc *goquery.Document, set rowSet, home address) (next, more target) {
	for _, control := range doc.Find("a[href],button").NotSelection(set.rows.Find("*")).EachIter() {
		label := control.AttrOr("aria-label", textOf(control))
		named := target{Role: "button", Name: label}
		if control.Is("a") {
			// "Next" may also lead to the next order, with another list.
			link, err := url.Parse(control.AttrOr("href", ""))
			if named.Role = "link"; err != nil || !staysOn(home, link) {
				continue
			}
		}
		switch {
		case control.Is("a[rel~=next]"):
			return target{CSS: "a[rel~=next]"}, target{}
		case nextLabel.MatchString(label):
			next = named
		case moreLabel.MatchString(label):
			more = named
		}
	}
	if next != (target{}) {
		return next, target{}
	}
	return target{}, more
}

// staysOn reports whether a link differs from the list's own path only by a page's number, or by the values of variables.
func staysOn(home address, link *url.URL) bool {
	segments := func(path string) []string { return strings.Split(pageInPath.ReplaceAllString(path, ""), "/") }
	path, _, _ := strings.Cut(home.path, "{?")
	own := segments(path)
	other := segments((&url.URL{Path: path}).ResolveReference(link).Path)
	if len(own) != len(other) {
		return false
	}
	for i := range own {
		if unescaped(own[i]) != unescaped(other[i]) && !strings.Contains(own[i], "{") {
			return false
		}
	}
	return true
}

// totalOn finds where the page counts all rows. A bare number that is also the first page's own count may be just that.
func totalOn(doc *goquery.Document, set rowSet, all int) (found target) {
	for _, element := range doc.Find("body *").NotSelection(set.rows.Find("*").AddSelection(set.rows)).Not(unseen + ",a,button,a *,button *,:has(a,button)").EachIter() {
		if element.Children().Length() > maxInNote {
			continue
		}
		text := textOf(element)
		if len(text) > webpage.MaxNote || all == set.rows.Length() && !ofAll.MatchString(text) || digits.MatchString(text) {
			continue
		}
		if n, err := webpage.TotalIn(text); err == nil && n == all {
			if selector := selectorOf(doc, element); selector != "" {
				found = target{CSS: selector} // an inner element comes later, and says it better
			}
		}
	}
	return found
}

// maxInNote is the most elements that a line such as "1–20 of 57" is made of.
const maxInNote = 4
