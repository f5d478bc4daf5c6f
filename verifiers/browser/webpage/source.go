package webpage

import (
	"net/url"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// Source is a compiled source of the browser rung.
type Source struct {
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

	url   *contract.URLTemplate
	steps []stepTemplate
}

// Target names visible elements by one of Role (with or without Name), Label, Text and CSS.
// Name, Label and Text match the whole text, with runs of white space taken as one space.
type Target struct {
	Role  string `json:"role,omitempty" about:"The element's ARIA role."`
	Name  string `json:"name,omitempty" about:"With role: the element's accessible name."`
	Label string `json:"label,omitempty" about:"The text of the element's label."`
	Text  string `json:"text,omitempty" about:"The element's text."`
	CSS   string `json:"css,omitempty" about:"A CSS selector."`
	// Frame holds a CSS selector for each frame on the way to the elements, outermost first.
	Frame []string `json:"frame,omitempty" about:"A CSS selector for each frame on the way to the element, outermost first."`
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

// Field is one value to read off a page.
type Field struct {
	Name string `json:"name"`
	// Target is zero for the row itself.
	Target Target `json:"target"`
	// Attr names the attribute to read in place of the text.
	Attr string `json:"attr,omitempty"`
	// Optional lets the element or attribute be missing, which gives null.
	Optional bool `json:"optional,omitzero"`

	form replies.Form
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
	name, label, text, value contract.Template
}

// Visit is where a browser read begins, and what it does there first.
type Visit struct {
	URL   *url.URL
	Steps []Step
}

// Visit expands the source's templates for one read.
func (s *Source) Visit(read *contract.Read) (visit Visit, err error) {
	if visit.URL, err = s.url.Expand(read); err != nil {
		return Visit{}, err
	}
	for _, written := range s.steps {
		step := written.Step
		for into, t := range map[*string]contract.Template{
			&step.Target.Name: written.name, &step.Target.Label: written.label, &step.Target.Text: written.text, &step.Value: written.value,
		} {
			if *into, err = t.Expand(read, nil); err != nil {
				return Visit{}, err
			}
		}
		visit.Steps = append(visit.Steps, step)
	}
	return visit, nil
}

// SourceOf gives the source of a job on the browser rung.
func SourceOf(job reading.Job) *Source { return job.Source.Compiled.(*Source) }
