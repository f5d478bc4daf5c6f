package document

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/readback/readback/verifiers/browser/webpage"
)

// loaders fetch a part of the page by themselves, and hooks are how markup gives an element to a script.
const (
	loaders = `[hx-get],[data-hx-get],turbo-frame[src],include-fragment`
	hooks   = `a:not([name]):not([id]),[tabindex="0"],[data-action],[data-url],[data-href],[ng-click],[wire\:click],[x-on\:click],[\@click]`
)

var (
	isBusy     = cascadia.MustCompile(webpage.BusySelector)
	isStatus   = cascadia.MustCompile(webpage.StatusSelector)
	isAlert    = cascadia.MustCompile(webpage.AlertSelector)
	isUsable   = cascadia.MustCompile(webpage.ControlSelector)
	isHooked   = cascadia.MustCompile(loaders + "," + hooks)
	isCurrent  = cascadia.MustCompile(webpage.CurrentSelector)
	isInert    = cascadia.MustCompile(webpage.InertSelector)
	isQuery    = cascadia.MustCompile(webpage.QuerySelector)
	isScripted = cascadia.MustCompile(webpage.ScriptedSelector)
	isHolder   = cascadia.MustCompile(webpage.HolderSelector)
	isApart    = cascadia.MustCompile(webpage.ApartSelector)
	isFoot     = cascadia.MustCompile(webpage.FootSelector)
	isMain     = cascadia.MustCompile(webpage.MainSelector)
	isCaption  = cascadia.MustCompile(webpage.CaptionSelector)
	isUnsplit  = cascadia.MustCompile(webpage.UnsplitSelector)
	isSection  = cascadia.MustCompile(webpage.MainSelector + ",section,article")
	// isEndless matches a row that fetches those after it when it comes into view.
	isEndless = cascadia.MustCompile(`[hx-trigger*=revealed],[hx-trigger*=intersect]`)
)

// note gives the text of an element that has words of its own, if it is short enough for a marker.
func (p *page) note(n *html.Node, mustHave string) string {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode && strings.ContainsAny(child.Data, mustHave) && p.visible(n) {
			if text := p.text(n); len(text) <= webpage.MaxNote {
				return text
			}
			break
		}
	}
	return ""
}

func (p *page) spins(n *html.Node) bool {
	return p.visible(n) && (isBusy(n) || isStatus(n) && webpage.LoadingStatus.MatchString(p.text(n)) || webpage.Loading.MatchString(p.note(n, ".…")))
}

func holds(n *html.Node, fits cascadia.Selector) bool { return cascadia.Query(n, fits) != nil }

// layout is where a list stands in its page.
type layout struct {
	anchors, holders, above map[*html.Node]bool
	// main is the page's main part and section the list's outermost, if they hold it.
	main, section *html.Node
}

func (p *page) layoutOf(anchors []*html.Node) layout {
	l := layout{anchors: map[*html.Node]bool{}, holders: map[*html.Node]bool{}, above: map[*html.Node]bool{}}
	for _, anchor := range anchors {
		l.anchors[anchor] = true
		for n := anchor.Parent; n != nil && !l.holders[n]; n = n.Parent {
			l.holders[n] = true
		}
	}
	if len(anchors) == 0 {
		return l
	}
	l.main = closest(anchors[0], isMain)
	open := true
	for n := anchors[0]; n != nil; n = n.Parent {
		if isSection(n) {
			l.section = n
		}
		for before := n.PrevSibling; open && before != nil; before = before.PrevSibling {
			if before.Type == html.ElementNode && p.visible(before) {
				l.above[before] = true
				open = isCaption(before) || isUsable(before) || before.FirstChild == nil
			}
		}
	}
	return l
}

// placeOf is told whether n comes after the first row.
func (l layout) placeOf(n *html.Node, passed bool) webpage.Place {
	within := func(fits func(*html.Node) bool) bool { return closest(n, fits) != nil }
	inSection := within(func(a *html.Node) bool { return a == l.section })
	switch {
	case within(func(a *html.Node) bool { return isApart(a) && !l.holders[a] }):
	case passed && (l.main != nil && closest(n, isMain) == nil || !inSection && within(func(a *html.Node) bool { return isFoot(a) && !l.holders[a] })):
		return webpage.Foot
	case passed:
		return webpage.Below
	case hasRole(n, "tab") || within(func(a *html.Node) bool { return l.above[a] }):
		return webpage.Above
	}
	return ""
}

// surroundings leaves out what is inside an anchor: a row or, with none, what stands in their place.
// named holds the matches of the contract's next.
func (p *page) surroundings(anchors, named []*html.Node) webpage.Surroundings {
	s, l, passed := webpage.Surroundings{Address: p.url.String()}, p.layoutOf(anchors), false
	for _, n := range p.elements {
		passed = passed || l.anchors[n]
		switch {
		case n.Data == "link" && isNext(n):
			s.Controls = append(s.Controls, webpage.Control{Label: "rel=next", Next: true})
		case n.Data == "script" && runs(n):
			s.Controls = append(s.Controls, scriptControl(n))
		case has(n, "hx-trigger") && isEndless(n):
			s.Controls = append(s.Controls, webpage.Control{Label: "hx-trigger", Place: webpage.Below})
		}
		if !p.visible(n) && !p.look(n).doubtful || closest(n, func(a *html.Node) bool { return l.anchors[a] }) != nil {
			continue
		}
		if isAlert(n) {
			s.Alerts = append(s.Alerts, webpage.Alert{Text: p.text(n), Class: attr(n, "class")})
		}
		// Every range has a word for "of", or a stroke.
		text := p.note(n, "oOvVdDsS/")
		if webpage.Range.MatchString(text) {
			s.Ranges = append(s.Ranges, text)
		}
		isRest := passed && text != "" && webpage.Rest.MatchString(text) && closest(n, isUsable) == nil
		if (isUsable(n) || isHooked(n) || isRest || slices.Contains(named, n)) && !l.holders[n] && !holds(n, isUsable) {
			s.Controls = append(s.Controls, p.describe(n, l.placeOf(n, passed), named))
		}
	}
	if len(anchors) > 0 {
		for _, n := range cascadia.QueryAll(anchors[len(anchors)-1], isUsable) {
			if text := p.text(n); p.visible(n) && webpage.Rest.MatchString(text) {
				s.Controls = append(s.Controls, webpage.Control{Label: webpage.InRow + text, Place: webpage.Below})
			}
		}
	}
	return s
}

func isNext(n *html.Node) bool { return slices.Contains(strings.Fields(attr(n, "rel")), "next") }

func runs(script *html.Node) bool {
	kind := attr(script, "type")
	return kind == "" || kind == "module" || strings.Contains(kind, "script")
}

var (
	writes      = regexp.MustCompile(`innerHTML|outerHTML|insertAdjacent|insertRow|document\.write|cloneNode|replaceChildren|\.(append|appendChild|prepend|after|before|html)\(`)
	addsScripts = regexp.MustCompile(`createElement\(['"]script['"]\)`)
)

// scriptControl stands for what a script might do. `render: false` is the contract's word that
// scripts add no rows, and one that can be seen to write into the page outweighs it.
func scriptControl(n *html.Node) webpage.Control {
	c := webpage.Control{Label: webpage.Script}
	if code := n.FirstChild; code != nil && writes.MatchString(code.Data) && !addsScripts.MatchString(code.Data) {
		c.Place = webpage.Below
	}
	return c
}

func (p *page) describe(n *html.Node, place webpage.Place, named []*html.Node) webpage.Control {
	c := webpage.Control{
		Label: p.caption(n), Place: place, Inert: p.inert(n, place), Disabled: spent(n), Next: isNext(n),
		Current: isCurrent(n) || isCurrent(n.Parent), InPager: closest(n, holdsPageNumbers) != nil,
		Named: slices.ContainsFunc(named, func(m *html.Node) bool {
			return closest(m, func(a *html.Node) bool { return a == n }) != nil || closest(n, func(a *html.Node) bool { return a == m }) != nil
		}),
	}
	for a := range n.Ancestors() {
		c.Group += a.Data + " "
	}
	if href := strings.TrimSpace(attr(n, "href")); href != "" && href[0] != '#' && !isScripted(n) {
		if link, err := p.base.Parse(href); err == nil {
			c.Link = link.String()
		}
	}
	if n.Data == "select" {
		c.Options = []string{}
		for _, option := range slices.Concat(chosen(n), options(n)) {
			c.Options = append(c.Options, p.text(option))
		}
	}
	return c
}

// caption is what advice calls a control.
func (p *page) caption(n *html.Node) string {
	words, tag := p.name(n), n.Data
	if n.Data == "select" {
		words = cmp.Or(attr(n, "aria-label"), attr(n, "name"))
	} else if words == "" {
		words = p.spoken(n)
	}
	if classes := strings.Fields(attr(n, "class")); has(n, "id") {
		tag += "#" + attr(n, "id")
	} else if len(classes) > 0 {
		tag += "." + classes[0]
	}
	letters := []rune(cmp.Or(words, tag))
	return string(letters[:min(len(letters), webpage.MaxLabel)])
}

func (p *page) inert(n *html.Node, place webpage.Place) bool {
	if id, jumps := strings.CutPrefix(attr(n, "href"), "#"); jumps && !isScripted(n) && p.ids[id] != nil && p.visible(p.ids[id]) {
		return true
	}
	if form := p.formOf(n); form != nil && isControl(n) && place != webpage.Below && holds(form, isQuery) {
		return true
	}
	if n.Data == "summary" && !holds(n.Parent, isHolder) {
		note := tidy(strings.Replace(written(n.Parent), written(n), "", 1))
		if len(note) >= webpage.MinNote && !webpage.Loading.MatchString(note) {
			return true
		}
	}
	return closest(n, isInert) != nil
}

// written is all the text in an element, shown or not.
func written(n *html.Node) string {
	var b strings.Builder
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			b.WriteString(d.Data)
		}
	}
	return b.String()
}

func holdsPageNumbers(n *html.Node) bool {
	names := attr(n, "class") + attr(n, "aria-label")
	return names != "" && webpage.Pager.MatchString(names)
}
