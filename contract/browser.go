package contract

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"

	"github.com/readback/readback/contract/expr"
)

const maxBrowserSteps = 50

type browserSpec struct {
	URL       string               `json:"url"`
	Login     string               `json:"login,omitempty"`
	Steps     []stepSpec           `json:"steps,omitempty"`
	Items     *Target              `json:"items,omitzero"`
	Fields    map[string]fieldSpec `json:"fields,omitempty"`
	Page      map[string]fieldSpec `json:"page,omitempty"`
	Empty     *Target              `json:"empty,omitzero"`
	Total     *Target              `json:"total,omitzero"`
	Busy      *Target              `json:"busy,omitzero"`
	Next      *Target              `json:"next,omitzero"`
	More      *Target              `json:"more,omitzero"`
	Scroll    bool                 `json:"scroll,omitzero"`
	Render    *bool                `json:"render,omitzero"`
	Origins   []string             `json:"origins,omitempty"`
	AllowPost []string             `json:"allow_post,omitempty"`
	Ignore    []string             `json:"ignore,omitempty"`
}

type stepSpec struct {
	Wait   *Target `json:"wait,omitzero"`
	Click  *Target `json:"click,omitzero"`
	Fill   *Target `json:"fill,omitzero"`
	Select *Target `json:"select,omitzero"`
	Press  *Target `json:"press,omitzero"`
	Submit *Target `json:"submit,omitzero"`
	Value  string  `json:"value,omitempty"`
}

type fieldSpec struct {
	Role  string   `json:"role,omitempty"`
	Name  string   `json:"name,omitempty"`
	Label string   `json:"label,omitempty"`
	Text  string   `json:"text,omitempty"`
	CSS   string   `json:"css,omitempty"`
	Frame []string `json:"frame,omitempty"`
	Attr  string   `json:"attr,omitempty"`
	formSpec
}

// Target names visible elements by one of Role (with or without Name), Label, Text and CSS.
// Name, Label and Text match the whole text, with runs of white space taken as one space.
type Target struct {
	Role  string `json:"role,omitempty"`
	Name  string `json:"name,omitempty"`
	Label string `json:"label,omitempty"`
	Text  string `json:"text,omitempty"`
	CSS   string `json:"css,omitempty"`
	// Frame holds a CSS selector for each frame on the way to the elements, outermost first.
	Frame []string `json:"frame,omitempty"`
}

// IsZero reports whether the target names nothing: as a field's, it stands for the row itself.
func (t Target) IsZero() bool { return t.Role+t.Label+t.Text+t.CSS == "" }

// String writes the target as a contract would.
func (t Target) String() string {
	var parts []string
	for _, pair := range [][2]string{{"role", t.Role}, {"name", t.Name}, {"label", t.Label}, {"text", t.Text}, {"css", t.CSS}, {"frame", strings.Join(t.Frame, " > ")}} {
		if pair[1] != "" {
			parts = append(parts, pair[0]+": "+pair[1])
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Action is what a step does to its target.
type Action string

// The actions.
const (
	ActionWait   Action = "wait"
	ActionClick  Action = "click"
	ActionFill   Action = "fill"
	ActionSelect Action = "select"
	ActionPress  Action = "press"
	ActionSubmit Action = "submit"
)

// Step is one thing to do before reading. Value is the text to fill in, the option to select or the key to press.
type Step struct {
	Action Action
	Target Target
	Value  string
}

type stepTemplate struct {
	Step
	name, label, text, value template
}

// Browser is the browser rung of a source.
type Browser struct {
	Confines
	// Render is false if the document is fetched and parsed with no browser.
	Render bool
	Items  Target
	// Fields are read in each row, and Page once a page. Both are sorted by name.
	Fields, Page []Field
	// Empty marks a list with no rows, Total holds the number of all rows, and Busy marks a list that is still loading.
	Empty, Total, Busy *Target
	// Next leads to a page of other rows; More adds rows to this one, as scrolling does if Scroll is set.
	Next, More *Target
	Scroll     bool

	url   *urlTemplate
	steps []stepTemplate
}

// Confines say as whom a page is opened, and what it may reach.
type Confines struct {
	// Login names the saved browser state, or is "".
	Login string
	// Origins holds the page's own origin and then those that the contract lists, as OriginOf writes them.
	Origins []string
	// AllowPost holds the addresses, without a query, that may be sent a POST. A final * stands for any rest.
	AllowPost []string
	// Ignore holds addresses, written likewise, that are blocked and that the contract declares to carry none of its data.
	Ignore []string
}

// OriginOf writes a URL's origin in lower case, and without a default port.
func OriginOf(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if u.Scheme == "http" || u.Scheme == "ws" {
		return u.Scheme + "://" + strings.TrimSuffix(host, ":80")
	}
	return u.Scheme + "://" + strings.TrimSuffix(host, ":443")
}

// Allows reports whether a request may be sent.
func (c Confines) Allows(method string, u *url.URL) bool {
	if !slices.Contains(c.Origins, OriginOf(u)) || c.Ignores(u) {
		return false
	}
	return method == "GET" || method == "HEAD" || method == "POST" && !dotSegment.MatchString(u.EscapedPath()) && listed(c.AllowPost, u)
}

// Ignores reports whether a read can do without a request.
func (c Confines) Ignores(u *url.URL) bool { return listed(c.Ignore, u) }

func listed(addresses []string, u *url.URL) bool {
	address := OriginOf(u) + cmp.Or(u.EscapedPath(), "/")
	return slices.ContainsFunc(addresses, func(entry string) bool {
		prefix, open := strings.CutSuffix(entry, "*")
		return address == entry || open && strings.HasPrefix(address, prefix)
	})
}

var loginName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}$`)

// confines compiles the keys that every rung with a page has. home is nil if the url was refused.
func (sc *sourceCompiler) confines(home *urlTemplate, login string, origins, allowPost []string, p place) Confines {
	c := Confines{Login: login}
	if login != "" && !loginName.MatchString(login) {
		sc.refuse(p.at("login"), `must be the name given to "readback login": letters, digits, ".", "_" and "-"`)
	}
	if home == nil {
		return c
	}
	for i, text := range append([]string{home.origin}, origins...) {
		u, err := url.Parse(strings.TrimSuffix(text, "/"))
		if err != nil || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) || u.Hostname() == "" ||
			strings.Contains(u.Host, "*") || !strings.EqualFold(u.String(), u.Scheme+"://"+u.Host) || u.User != nil {
			sc.refuse(p.at("origins").at(i), "must be a scheme and a host, written out, such as https://cdn.example or wss://live.example")
			return c
		}
		c.Origins = append(c.Origins, OriginOf(u))
	}
	for i, text := range allowPost {
		if strings.HasPrefix(text, "/") {
			text = c.Origins[0] + text
		}
		u, err := url.Parse(text)
		if err != nil || !slices.Contains(c.Origins, OriginOf(u)) || u.Path == "" || strings.ContainsAny(text, "?#") {
			sc.refuse(p.at("allow_post").at(i+1), "must be a path such as /graphql, or an address on one of origins, with no query")
			return c
		}
		c.AllowPost = append(c.AllowPost, OriginOf(u)+u.EscapedPath())
	}
	return c
}

// ignored takes an origin for all that is on it.
func (sc *sourceCompiler) ignored(texts []string, c Confines, p place) (addresses []string) {
	for i, text := range texts {
		if strings.HasPrefix(text, "/") && len(c.Origins) > 0 {
			text = c.Origins[0] + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || strings.ContainsAny(text, "?#") || strings.Contains(u.Host, "*") {
			sc.refuse(p.at(i+1), "must be a path such as /track, an origin or an address, with no query")
			return nil
		}
		addresses = append(addresses, OriginOf(u)+cmp.Or(u.EscapedPath(), "/*"))
	}
	return addresses
}

func (sc *sourceCompiler) browser(spec *browserSpec, p place) *Browser {
	b := &Browser{Render: spec.Render == nil || *spec.Render, Scroll: spec.Scroll}
	names := &templateNames{known: sc.variables}
	var err error
	parse := parseURL
	if b.Render {
		parse = parsePageURL
	}
	if b.url, err = parse(spec.URL, names); err != nil {
		sc.refuse(p.at("url"), "%v", err)
	}
	b.Confines = sc.confines(b.url, spec.Login, spec.Origins, spec.AllowPost, p)
	b.Ignore = sc.ignored(spec.Ignore, b.Confines, p.at("ignore"))
	sc.replying.Slots = append(sc.replying.Slots, expr.SlotPage)
	if spec.Items == nil || len(spec.Fields) == 0 {
		sc.refuse(p, "needs items, a target for the rows, and fields, which says what to read in each")
		return b
	}
	b.Items = *sc.target(spec.Items, p.at("items"), b)
	b.Empty, b.Total, b.Busy = sc.target(spec.Empty, p.at("empty"), b), sc.target(spec.Total, p.at("total"), b), sc.target(spec.Busy, p.at("busy"), b)
	b.Next, b.More = sc.target(spec.Next, p.at("next"), b), sc.target(spec.More, p.at("more"), b)
	for _, name := range slices.Sorted(maps.Keys(spec.Fields)) {
		if len(spec.Fields[name].Frame) > 0 {
			sc.refuse(p.at("fields").at(name), "is looked for inside its row; put frame on items")
		}
		b.Fields = append(b.Fields, sc.field(name, spec.Fields[name], p.at("fields").at(name), b))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Page)) {
		f := sc.field(name, spec.Page[name], p.at("page").at(name), b)
		sc.target(&f.Target, p.at("page").at(name), b)
		b.Page = append(b.Page, f)
	}
	if len(spec.Steps) > maxBrowserSteps {
		sc.refuse(p.at("steps"), "has more than %d steps", maxBrowserSteps)
	}
	for i, step := range spec.Steps {
		b.steps = append(b.steps, sc.step(step, names, p.at("steps").at(i+1), b))
	}
	if !b.Render && (b.More != nil || b.Scroll || len(spec.AllowPost) > 0) {
		sc.refuse(p.at("render"), "is false, but more, scroll and allow_post need a browser")
	}
	if len(names.secrets) > 0 {
		sc.refuse(p, `uses a secret, which a screenshot could show; sign in with "readback login" and name it under login`)
	}
	for _, name := range names.asked {
		if slices.Contains(sc.Params, name) {
			sc.FieldUses[expr.FieldUse{Slot: expr.SlotParams, Name: name}] = true
		}
	}
	return b
}

// target checks a target that may have been left out.
func (sc *sourceCompiler) target(t *Target, p place, b *Browser) *Target {
	if t == nil {
		return nil
	}
	if ways := slices.DeleteFunc([]string{t.Role, t.Label, t.Text, t.CSS}, func(way string) bool { return way == "" }); len(ways) != 1 {
		sc.refuse(p, "must have exactly one of role, label, text and css")
	}
	if t.Name != "" && t.Role == "" {
		sc.refuse(p, "has a name, which needs a role")
	}
	// A browser knows more selectors than this parser, and reports the ones that it does not.
	for _, selector := range append([]string{t.CSS}, t.Frame...) {
		if _, err := cascadia.ParseGroup(selector); err != nil && selector != "" && !b.Render {
			sc.refuse(p, "has the CSS selector %q, which cannot be read: %v", expr.Shorten(selector, expr.MaxShown), err)
		}
	}
	return t
}

func (sc *sourceCompiler) step(spec stepSpec, names *templateNames, p place, b *Browser) stepTemplate {
	actions := map[Action]*Target{
		ActionWait: spec.Wait, ActionClick: spec.Click, ActionFill: spec.Fill,
		ActionSelect: spec.Select, ActionPress: spec.Press, ActionSubmit: spec.Submit,
	}
	maps.DeleteFunc(actions, func(_ Action, t *Target) bool { return t == nil })
	var s stepTemplate
	if len(actions) != 1 {
		sc.refuse(p, "must have exactly one of wait, click, fill, select, press and submit")
		return s
	}
	for action, target := range actions {
		s.Action, s.Target = action, *sc.target(target, p.at(action), b)
	}
	if needsValue := s.Action == ActionFill || s.Action == ActionSelect || s.Action == ActionPress; needsValue != (spec.Value != "") {
		sc.refuse(p, "must have a value if, and only if, it is fill, select or press")
	}
	if clicksScript := s.Action == ActionClick && !slices.Contains([]string{"", "link", "button"}, s.Target.Role); !b.Render && (clicksScript || s.Action == ActionPress) {
		sc.refuse(p, "needs a browser; with render: false, a step can follow a link, or fill in and submit a GET form")
	}
	parse := func(text string) template {
		t, err := parseText(text, names)
		if err != nil {
			sc.refuse(p, "%v", err)
		}
		return t
	}
	s.name, s.label, s.text, s.value = parse(s.Target.Name), parse(s.Target.Label), parse(s.Target.Text), parse(spec.Value)
	return s
}

// Visit is where a browser read begins, and what it does there first.
type Visit struct {
	URL   *url.URL
	Steps []Step
}

// Visit expands the templates of a browser rung.
func (r *Read) Visit() (Visit, error) {
	b, values := r.source.Browser, bindings{read: r}
	address, err := b.url.expand(values)
	if err != nil {
		return Visit{}, err
	}
	var visit Visit
	if visit.URL, err = url.Parse(address); err != nil {
		return Visit{}, unusable("%s is not a valid URL", address)
	}
	for _, s := range b.steps {
		step := s.Step
		for into, t := range map[*string]template{&step.Target.Name: s.name, &step.Target.Label: s.label, &step.Target.Text: s.text, &step.Value: s.value} {
			if *into, err = t.expand(values); err != nil {
				return Visit{}, err
			}
		}
		visit.Steps = append(visit.Steps, step)
	}
	return visit, nil
}
