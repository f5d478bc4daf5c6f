package content

import (
	"maps"
	"regexp"
	"slices"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/replies"
)

// Spec has the keys that say how content is read.
type Spec struct {
	As      string                      `json:"as,omitempty" about:"How to read the content: json, jsonl, text, raw, csv, xml, yaml, yaml-stream, xlsx or bytes."`
	Columns map[string]replies.FormSpec `json:"columns,omitempty" about:"For csv and xlsx: the columns to read as numbers or times, by name."`
	Lists   []string                    `json:"lists,omitempty" about:"For xml: the elements that are lists however many there are, each as Parent.Child."`
	Sheet   string                      `json:"sheet,omitempty" about:"For xlsx: the sheet's name. Default: the only one that has cells."`
}

var formats = []string{
	string(AsJSON), string(AsJSONLines), string(AsText), string(AsRaw), string(AsCSV), string(AsXML), string(AsYAML), string(AsYAMLStream), string(AsXLSX), string(AsBytes),
}

var listPath = regexp.MustCompile(`^[^\s./:@#]+\.[^\s./:@#]+$`)

// Decoder checks the keys, which stand at p.
func (spec Spec) Decoder(c *contract.Compiler, p contract.Place) *Decoder {
	d := &Decoder{Format: Format(spec.As), lists: spec.Lists, sheet: spec.Sheet, allowEmpty: c.Source.AllowsEmpty()}
	for _, name := range slices.Sorted(maps.Keys(spec.Columns)) {
		d.columns = append(d.columns, column{name, spec.Columns[name].Compile(c, p.At("columns").At(name))})
	}
	switch {
	case spec.As != "" && !slices.Contains(formats, spec.As):
		c.Refuse(p.At("as"), "is %q%s", expr.Shorten(spec.As, expr.MaxShown), expr.Suggest(spec.As, formats))
	case len(d.columns) > 0 && d.Format != AsCSV && d.Format != AsXLSX:
		c.Refuse(p, "has columns, which need `as: csv` or `as: xlsx`")
	case len(d.lists) > 0 && d.Format != AsXML:
		c.Refuse(p, "has lists, which need `as: xml`")
	case d.sheet != "" && d.Format != AsXLSX:
		c.Refuse(p, "has a sheet, which needs `as: xlsx`")
	case d.Format == AsXML:
		c.DeclareElements()
	}
	for i, path := range d.lists {
		if !listPath.MatchString(path) {
			c.Refuse(p.At("lists").At(i+1), "must name an element after its parent alone, with no prefixes, as in Orders.Order")
		}
	}
	// A test that could never find what it looks for is refused. A stored contract is given the raw text.
	c.Afterwards(func(tests []*expr.Expression, admitting bool) error {
		switch {
		case d.Format != AsText && d.Format != AsCSV || !slices.ContainsFunc(tests, (*expr.Expression).SeeksLostText):
		case admitting:
			return p.At("as").Errorf("source %q is read as %s, which has no carriage return or byte order mark, "+
				"so a test for one could never find it; use `as: raw` for the text as it is written", c.Source.Name, d.Format)
		case d.Format == AsText:
			d.Format = AsRaw
		}
		return nil
	})
	return d
}
