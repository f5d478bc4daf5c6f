package document

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/andybalholm/cascadia"

	"github.com/readback/readback/verifiers/browser/webpage"
)

func (t *tab) take(ctx context.Context, step webpage.Step) error {
	if step.Action == webpage.ActionWait {
		if _, found, err := t.locate(ctx, step.Target); err != nil || len(found) > 0 {
			return err
		}
	}
	p, n, err := t.locateOne(ctx, step.Target)
	if err != nil {
		return err
	}
	var target *url.URL
	switch {
	case disabled(n):
		return incomplete("%s is disabled", step.Target)
	case step.Action == webpage.ActionFill && (n.Data == "textarea" || n.Data == "input" && !isInputButton(n)):
		n.Attr = slices.Insert(n.Attr, 0, html.Attribute{Key: "value", Val: step.Value})
		return nil
	case step.Action == webpage.ActionSelect && n.Data == "select":
		return p.choose(n, step.Value)
	case step.Action == webpage.ActionClick:
		target, err = p.destination(n)
	case step.Action == webpage.ActionSubmit:
		target, err = p.submission(n)
	default:
		return incomplete("%s is not a form field for %s", step.Target, step.Action)
	}
	if err != nil {
		return err
	}
	return t.navigate(ctx, p, n, target)
}

// navigate loads target in place of p, or of the whole tab if the link says so.
func (t *tab) navigate(ctx context.Context, p *page, link *html.Node, target *url.URL) error {
	loaded, err := t.load(ctx, target)
	if err != nil {
		return err
	}
	if closest(link, func(n *html.Node) bool { return attr(n, "target") == "_top" }) != nil {
		p = t.top
	}
	*p = *loaded
	return nil
}

// destination is where a click on n leads.
func (p *page) destination(n *html.Node) (*url.URL, error) {
	control := closest(n, func(n *html.Node) bool { return n.Data == "a" && has(n, "href") || submits(n) })
	switch {
	case control == nil:
		return nil, incomplete("only a script could answer a click on this %s, so it needs render: true", n.Data)
	case control.Data == "a":
		return p.resolve(attr(control, "href"))
	}
	return p.submission(control)
}

// submission is the address that n's form asks for.
func (p *page) submission(n *html.Node) (*url.URL, error) {
	form := p.formOf(n)
	if form == nil {
		return nil, incomplete("this %s is in no form, so it needs render: true", n.Data)
	}
	if method := cmp.Or(attr(n, "formmethod"), attr(form, "method"), "get"); !strings.EqualFold(method, "get") {
		return nil, incomplete("the form is sent by %s, and render: false sends only GET", strings.ToUpper(method))
	}
	target, err := p.resolve(cmp.Or(attr(n, "formaction"), attr(form, "action"), p.url.String()))
	if err != nil {
		return nil, err
	}
	var pairs []string
	for _, control := range p.elements {
		if name := attr(control, "name"); name != "" && isControl(control) && p.formOf(control) == form && !disabled(control) {
			for _, value := range p.sentValues(control, control == n) {
				pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value))
			}
		}
	}
	target.RawQuery = strings.Join(pairs, "&")
	return target, nil
}

func (p *page) formOf(n *html.Node) *html.Node {
	if id, named := lookup(n, "form"); named {
		return p.ids[id]
	}
	return closest(n, tagged("form"))
}

func (p *page) sentValues(n *html.Node, pressed bool) (values []string) {
	switch kind := inputType(n); {
	case n.Data == "select":
		for _, option := range chosen(n) {
			values = append(values, p.optionValue(option))
		}
		return values
	case kind == "checkbox" || kind == "radio":
		if has(n, "checked") {
			return []string{cmp.Or(attr(n, "value"), "on")}
		}
		return nil
	case (n.Data == "button" || isInputButton(n)) && !pressed:
		return nil
	}
	return []string{fieldValue(n)}
}

func fieldValue(n *html.Node) string {
	if n.Data == "textarea" && !has(n, "value") && n.FirstChild != nil {
		return n.FirstChild.Data
	}
	return attr(n, "value")
}

func options(list *html.Node) []*html.Node {
	return slices.DeleteFunc(slices.Collect(list.Descendants()), func(n *html.Node) bool { return n.Type != html.ElementNode || n.Data != "option" })
}

func chosen(list *html.Node) []*html.Node {
	selected := slices.DeleteFunc(options(list), func(n *html.Node) bool { return !has(n, "selected") })
	if has(list, "multiple") {
		return selected
	} else if len(selected) > 0 {
		return selected[len(selected)-1:]
	}
	enabled := slices.DeleteFunc(options(list), disabled)
	return enabled[:min(len(enabled), 1)]
}

func (p *page) optionValue(option *html.Node) string {
	if value, ok := lookup(option, "value"); ok {
		return value
	}
	return p.text(option)
}

func (p *page) choose(list *html.Node, want string) error {
	all := options(list)
	i := slices.IndexFunc(all, func(n *html.Node) bool { return p.optionValue(n) == want || p.text(n) == tidy(want) })
	if i < 0 {
		return incomplete("the list has no option %q", want)
	}
	for _, option := range all {
		option.Attr = slices.DeleteFunc(option.Attr, func(a html.Attribute) bool { return a.Key == "selected" })
	}
	all[i].Attr = append(all[i].Attr, html.Attribute{Key: "selected"})
	return nil
}

var controls = setOf("button input select textarea")

func isControl(n *html.Node) bool { return n.Type == html.ElementNode && controls[n.Data] }

// inputType is "" for an element that is not an input.
func inputType(n *html.Node) string {
	if n.Data != "input" {
		return ""
	}
	return cmp.Or(strings.ToLower(attr(n, "type")), "text")
}

var isInputButton = cascadia.MustCompile(webpage.InputButtonSelector)

func submits(n *html.Node) bool {
	return inputType(n) == "submit" || n.Data == "button" && strings.EqualFold(cmp.Or(attr(n, "type"), "submit"), "submit")
}

func disabled(n *html.Node) bool {
	return closest(n, func(n *html.Node) bool { return has(n, "disabled") || attr(n, "aria-disabled") == "true" }) != nil
}
