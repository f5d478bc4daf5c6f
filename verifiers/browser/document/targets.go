package document

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"
	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/readback/readback/verifiers/browser/webpage"
)

func tidy(text string) string { return strings.Join(strings.Fields(text), " ") }

// locate finds a target in its frame.
func (t *tab) locate(ctx context.Context, target webpage.Target) (*page, []*html.Node, error) {
	p, err := t.frame(ctx, target.Frame)
	if err != nil {
		return nil, nil, err
	}
	return p, t.find(p, p.root, target), nil
}

// locateOne is locate for a target that must match exactly once.
func (t *tab) locateOne(ctx context.Context, target webpage.Target) (*page, *html.Node, error) {
	p, found, err := t.locate(ctx, target)
	switch {
	case err != nil:
		return nil, nil, err
	case len(found) == 0:
		return nil, nil, incomplete("nothing matches %s; the page may have changed, or need render: true", target)
	case len(found) > 1:
		return nil, nil, ambiguous(target, found)
	}
	return p, found[0], nil
}

func ambiguous(target webpage.Target, found []*html.Node) error {
	return incomplete("%s is ambiguous: it matches %d elements", target, len(found))
}

func (t *tab) selectAll(p *page, scope *html.Node, css string, hiddenToo bool) []*html.Node {
	selector, ok := t.selectors.Get(css)
	if !ok {
		selector = cascadia.MustCompile(css) // the contract was refused if it does not parse
		t.selectors.Add(css, selector)
	}
	found := (&goquery.Selection{Nodes: []*html.Node{scope}}).FindMatcher(selector).Nodes
	return slices.DeleteFunc(found, func(n *html.Node) bool { return !hiddenToo && !p.visible(n) })
}

// find gives the visible elements under scope that a target names.
func (t *tab) find(p *page, scope *html.Node, target webpage.Target) (found []*html.Node) {
	if target.CSS != "" {
		return t.selectAll(p, scope, target.CSS, false)
	}
	name, label, text := tidy(target.Name), tidy(target.Label), tidy(target.Text)
	for n := range scope.Descendants() {
		if n.Type != html.ElementNode || !p.visible(n) {
			continue
		}
		switch {
		case target.Role != "":
			if hasRole(n, target.Role) && closest(n, ariaHidden) == nil && (name == "" || p.name(n) == name) {
				found = append(found, n)
			}
		case label != "":
			if p.label(n) == label {
				found = append(found, n)
			}
		case p.text(n) == text || isInputButton(n) && tidy(attr(n, "value")) == text:
			// Only the innermost element with the text counts.
			if last := len(found) - 1; last >= 0 && closest(n, func(a *html.Node) bool { return a == found[last] }) != nil {
				found = found[:last]
			}
			found = append(found, n)
		}
	}
	return found
}

func ariaHidden(n *html.Node) bool { return attr(n, "aria-hidden") == "true" }

// voice is a way of putting an element into words.
type voice uint8

const (
	asSeen voice = iota
	// asField adds the state of checkboxes and radio buttons, and seams where markup splits the text.
	asField
	asSpoken
)

// text is what a person would see in an element.
func (p *page) text(n *html.Node) string { return p.words(n, asSeen) }

// spoken is what a screen reader would say of an element's content.
func (p *page) spoken(n *html.Node) string { return p.words(n, asSpoken) }

func (p *page) words(n *html.Node, v voice) string {
	var b strings.Builder
	p.write(&b, n, v)
	return tidy(b.String())
}

// held is what a form field shows.
func (p *page) held(n *html.Node, v voice) string {
	switch kind := inputType(n); {
	case n.Data == "select":
		var texts []string
		for _, option := range chosen(n) {
			texts = append(texts, cmp.Or(attr(option, "label"), p.text(option)))
		}
		return strings.Join(texts, ", ")
	case kind == "password":
		return ""
	case kind != "checkbox" && kind != "radio":
		return fieldValue(n)
	case v != asField:
		return ""
	case has(n, "checked"):
		return " " + webpage.Ticked + " "
	}
	return " " + webpage.Unticked + " "
}

func (p *page) write(b *strings.Builder, n *html.Node, v voice) {
	spoken := v == asSpoken
	if isControl(n) && n.Data != "button" {
		if !spoken && !p.look(n).invisible {
			b.WriteString(p.held(n, v))
		}
		return
	}
	own := p.look(n)
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode && !own.invisible && !folded(child) {
			b.WriteString(child.Data)
		}
		l := p.look(child)
		// Naming a hidden element, as aria-labelledby may, brings its content with it.
		if child.Type != html.ElementNode || l.gone && !own.gone || child.Data == "iframe" || spoken && ariaHidden(child) {
			continue
		}
		edge := ""
		if l.block {
			edge = " "
		}
		if v == asField && !isUnsplit(child) {
			edge += webpage.Seam
		}
		b.WriteString(edge)
		if said := cmp.Or(attr(child, "aria-label"), attr(child, "alt")); spoken && said != "" {
			b.WriteString(said)
		} else {
			p.write(b, child, v)
		}
		b.WriteString(edge)
	}
}

func (p *page) label(n *html.Node) string {
	var parts []string
	for id := range strings.FieldsSeq(attr(n, "aria-labelledby")) {
		if by := p.ids[id]; by != nil {
			parts = append(parts, p.spoken(by))
		}
	}
	if own := tidy(cmp.Or(strings.Join(parts, " "), attr(n, "aria-label"))); own != "" {
		return own
	}
	for _, label := range p.labels[n] {
		parts = append(parts, p.spoken(label))
	}
	return tidy(strings.Join(parts, " "))
}

var captions = map[string]string{"table": "caption", "fieldset": "legend", "figure": "figcaption"}

// name is an element's accessible name.
func (p *page) name(n *html.Node) string {
	name := cmp.Or(p.label(n), attr(n, "alt"))
	switch {
	case name != "":
	case isInputButton(n):
		name = cmp.Or(attr(n, "value"), map[string]string{"submit": "Submit", "reset": "Reset"}[inputType(n)])
	case slices.ContainsFunc(webpage.NamedByContent, func(role string) bool { return hasRole(n, role) }):
		name = p.spoken(n)
	default:
		for child := range n.ChildNodes() {
			if child.Type == html.ElementNode && child.Data == captions[n.Data] {
				name = p.spoken(child)
			}
		}
	}
	return tidy(cmp.Or(name, attr(n, "title"), attr(n, "placeholder")))
}

var implicitRoles = func() map[string]cascadia.Selector {
	selectors := map[string]cascadia.Selector{}
	for _, role := range webpage.Roles {
		selectors[role.Name] = cascadia.MustCompile(role.Selector)
	}
	return selectors
}()

func hasRole(n *html.Node, role string) bool {
	for stated := range strings.FieldsSeq(attr(n, "role")) {
		return stated == role
	}
	fits := implicitRoles[role]
	return fits != nil && fits(n)
}
