package document

import (
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/readback/readback/verifiers/signs"
)

var (
	isBusy    = cascadia.MustCompile(signs.BusySelector)
	isStatus  = cascadia.MustCompile(signs.StatusSelector)
	isAlert   = cascadia.MustCompile(signs.AlertSelector)
	isUsable  = cascadia.MustCompile(signs.ControlSelector)
	isCurrent = cascadia.MustCompile(signs.CurrentSelector)
)

// note gives the text of an element that has words of its own, if it is short enough for a marker.
func (p *page) note(n *html.Node, mustHave string) string {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode && strings.ContainsAny(child.Data, mustHave) && p.visible(n) {
			if text := p.text(n); len(text) <= signs.MaxNote {
				return text
			}
			break
		}
	}
	return ""
}

func (p *page) spins(n *html.Node) bool {
	return p.visible(n) && (isBusy(n) || isStatus(n) && signs.LoadingStatus.MatchString(p.text(n)) || signs.Loading.MatchString(p.note(n, ".…")))
}

// surroundings leaves out what is inside a row, which belongs to that row.
func (p *page) surroundings(items []*html.Node) signs.Surroundings {
	s, rows := signs.Surroundings{Address: p.url.String()}, make(map[*html.Node]bool, len(items))
	for _, item := range items {
		rows[item] = true
	}
	for _, n := range p.elements {
		next := slices.Contains(strings.Fields(attr(n, "rel")), "next")
		if n.Data == "link" && next {
			s.Controls = append(s.Controls, signs.Control{Label: "rel=next", Next: true})
		}
		if !p.visible(n) && !p.look(n).doubtful || closest(n, func(a *html.Node) bool { return rows[a] }) != nil {
			continue
		}
		if isAlert(n) {
			s.Alerts = append(s.Alerts, signs.Alert{Text: p.text(n), Class: attr(n, "class")})
		}
		// Every range has a word for "of", or a stroke.
		if text := p.note(n, "oOvVdDsS/"); signs.Range.MatchString(text) {
			s.Ranges = append(s.Ranges, text)
		}
		if (isUsable(n) || isInputButton(n)) && !spent(n) {
			c := signs.Control{Label: p.name(n), Next: next, Current: isCurrent(n) || isCurrent(n.Parent), InPager: closest(n, holdsPageNumbers) != nil}
			if link, err := p.resolve(attr(n, "href")); err == nil {
				c.Link = link.String()
			}
			s.Controls = append(s.Controls, c)
		}
	}
	return s
}

func holdsPageNumbers(n *html.Node) bool {
	names := attr(n, "class") + attr(n, "aria-label")
	return names != "" && signs.Pager.MatchString(names)
}
