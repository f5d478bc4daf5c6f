package webpage

import (
	"maps"
	"slices"

	"github.com/andybalholm/cascadia"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/replies"
)

const maxBrowserSteps = 50

// BrowserSpec has the keys of the browser rung.
type BrowserSpec struct {
	URL       string               `json:"url" required:"true" about:"An RFC 6570 template for the page's address."`
	Login     string               `json:"login,omitempty" about:"The name of a browser state saved by readback login."`
	Steps     []stepSpec           `json:"steps,omitempty" about:"What to do on the page before reading it."`
	Items     *Target              `json:"items,omitzero" about:"The elements that are the rows."`
	Fields    map[string]fieldSpec `json:"fields,omitempty" about:"What to read from each row."`
	Page      map[string]fieldSpec `json:"page,omitempty" about:"What to read once from each page, for require."`
	Empty     *Target              `json:"empty,omitzero" about:"What the page shows when there are no rows. Without it, no rows is unresolved."`
	Total     *Target              `json:"total,omitzero" about:"Where the page says how many rows there are."`
	Busy      *Target              `json:"busy,omitzero" about:"What the page shows while it is loading."`
	Next      *Target              `json:"next,omitzero" about:"The control that leads to the next page."`
	More      *Target              `json:"more,omitzero" about:"The control that adds rows to this page."`
	Scroll    bool                 `json:"scroll,omitzero" about:"Scroll to load further rows."`
	Render    *bool                `json:"render,omitzero" about:"false fetches and parses the document, with no browser."`
	Origins   []string             `json:"origins,omitempty" about:"Further origins from which the page may load."`
	AllowPost []string             `json:"allow_post,omitempty" about:"Addresses to which the page may POST a query."`
	Ignore    []string             `json:"ignore,omitempty" about:"Addresses that are blocked and that carry none of the data."`
}

type stepSpec struct {
	Wait   *Target `json:"wait,omitzero" about:"Wait for this element."`
	Click  *Target `json:"click,omitzero" about:"Click this element."`
	Fill   *Target `json:"fill,omitzero" about:"Put value into this field."`
	Select *Target `json:"select,omitzero" about:"Choose the option value in this list."`
	Press  *Target `json:"press,omitzero" about:"Press the key value in this element."`
	Submit *Target `json:"submit,omitzero" about:"Submit this form."`
	Value  string  `json:"value,omitempty" about:"The text, option or key."`
}

type fieldSpec struct {
	Target
	Attr string `json:"attr,omitempty" about:"The attribute to read in place of the element's text."`
	replies.FormSpec
}

// Address implements [contract.Keys].
func (spec *BrowserSpec) Address() string { return spec.URL }

// Compile gives a [*Source].
func (spec *BrowserSpec) Compile(c *contract.Compiler, p contract.Place) any {
	s := &Source{Render: spec.Render == nil || *spec.Render, Scroll: spec.Scroll}
	parse := c.URL
	if s.Render {
		parse = c.PageURL
	}
	s.url = parse(spec.URL, p.At("url"))
	s.Confines = CompileConfines(c, s.url, spec.Login, spec.Origins, spec.AllowPost, p)
	s.Ignore = compileIgnored(c, spec.Ignore, s.Confines, p.At("ignore"))
	c.DeclarePage()
	if spec.Items == nil || len(spec.Fields) == 0 {
		c.Refuse(p, "needs items, a target for the rows, and fields, which says what to read in each")
		return s
	}
	s.Items = *compileTarget(c, spec.Items, p.At("items"), s)
	s.Empty, s.Total, s.Busy = compileTarget(c, spec.Empty, p.At("empty"), s), compileTarget(c, spec.Total, p.At("total"), s), compileTarget(c, spec.Busy, p.At("busy"), s)
	s.Next, s.More = compileTarget(c, spec.Next, p.At("next"), s), compileTarget(c, spec.More, p.At("more"), s)
	for _, name := range slices.Sorted(maps.Keys(spec.Fields)) {
		if len(spec.Fields[name].Frame) > 0 {
			c.Refuse(p.At("fields").At(name), "is looked for inside its row; put frame on items")
		}
		s.Fields = append(s.Fields, compileField(c, name, spec.Fields[name], p.At("fields").At(name), s))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Page)) {
		f := compileField(c, name, spec.Page[name], p.At("page").At(name), s)
		compileTarget(c, &f.Target, p.At("page").At(name), s)
		s.Page = append(s.Page, f)
	}
	if len(spec.Steps) > maxBrowserSteps {
		c.Refuse(p.At("steps"), "has more than %d steps", maxBrowserSteps)
	}
	for i, step := range spec.Steps {
		s.steps = append(s.steps, compileStep(c, step, p.At("steps").At(i+1), s))
	}
	if !s.Render && (s.More != nil || s.Scroll || len(spec.AllowPost) > 0) {
		c.Refuse(p.At("render"), "is false, but more, scroll and allow_post need a browser")
	}
	if c.UsesSecrets() {
		c.Refuse(p, `uses a secret, which a screenshot could show; sign in with "readback login" and name it under login`)
	}
	return s
}

// compileTarget checks a target that may have been left out.
func compileTarget(c *contract.Compiler, t *Target, p contract.Place, s *Source) *Target {
	if t == nil {
		return nil
	}
	if ways := slices.DeleteFunc([]string{t.Role, t.Label, t.Text, t.CSS}, func(way string) bool { return way == "" }); len(ways) != 1 {
		c.Refuse(p, "must have exactly one of role, label, text and css")
	}
	if t.Name != "" && t.Role == "" {
		c.Refuse(p, "has a name, which needs a role")
	}
	// A browser knows more selectors than this parser, and reports the ones that it does not.
	for _, selector := range append([]string{t.CSS}, t.Frame...) {
		if _, err := cascadia.ParseGroup(selector); err != nil && selector != "" && !s.Render {
			c.Refuse(p, "has the CSS selector %q, which cannot be read: %v", expr.Shorten(selector, expr.MaxShown), err)
		}
	}
	return t
}

func compileStep(c *contract.Compiler, spec stepSpec, p contract.Place, s *Source) stepTemplate {
	actions := map[Action]*Target{
		ActionWait: spec.Wait, ActionClick: spec.Click, ActionFill: spec.Fill,
		ActionSelect: spec.Select, ActionPress: spec.Press, ActionSubmit: spec.Submit,
	}
	maps.DeleteFunc(actions, func(_ Action, t *Target) bool { return t == nil })
	var step stepTemplate
	if len(actions) != 1 {
		c.Refuse(p, "must have exactly one of wait, click, fill, select, press and submit")
		return step
	}
	for action, target := range actions {
		step.Action, step.Target = action, *compileTarget(c, target, p.At(action), s)
	}
	if needsValue := step.Action == ActionFill || step.Action == ActionSelect || step.Action == ActionPress; needsValue != (spec.Value != "") {
		c.Refuse(p, "must have a value if, and only if, it is fill, select or press")
	}
	if clicksScript := step.Action == ActionClick && !slices.Contains([]string{"", "link", "button"}, step.Target.Role); !s.Render && (clicksScript || step.Action == ActionPress) {
		c.Refuse(p, "needs a browser; with render: false, a step can follow a link, or fill in and submit a GET form")
	}
	step.name, step.label, step.text, step.value = c.Text(step.Target.Name, p), c.Text(step.Target.Label, p), c.Text(step.Target.Text, p), c.Text(spec.Value, p)
	return step
}

func compileField(c *contract.Compiler, name string, spec fieldSpec, p contract.Place, s *Source) Field {
	f := Field{Name: name, Attr: spec.Attr, Optional: spec.Optional, form: spec.Compile(c, p), Target: spec.Target}
	if !f.Target.IsZero() || spec.Name != "" {
		compileTarget(c, &f.Target, p, s)
	}
	return f
}
