package draft

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"
	"golang.org/x/net/html"

	"github.com/readback/readback/verifiers/browser/webpage"
)

const (
	unseen = `script,style,template,noscript,svg,select,[hidden],[aria-hidden=true],[style*="display:none"],[style*="display: none"]`
	// furniture is what a page has around its content.
	furniture = unseen + `,nav,thead,tfoot,[role=navigation],[role=menu],[role=tablist],.menu,.dropdown,.pagination,` + webpage.ApartSelector + "," + webpage.FootSelector
	maxFields = 10
	// sampledRows is how many rows the fields are worked out on.
	sampledRows = 50
	// maxAncestors is how far up a selector may be anchored.
	maxAncestors = 4
)

// A rowSet is elements that look alike, with what could be read in each.
type rowSet struct {
	rows     *goquery.Selection
	selector string
	fields   map[string]target
}

func textOf(s *goquery.Selection) string { return strings.Join(strings.Fields(s.Text()), " ") }

// rowSets gives the sets of siblings that could be a page's list, those with the most to read first.
func rowSets(doc *goquery.Document, given string) (sets []rowSet) {
	if given != "" {
		if rows := doc.Find(given); rows.Length() > 0 {
			sets = append(sets, rowSet{rows, given, fieldsOf(rows)})
		}
		return sets
	}
	var walk func(parent *goquery.Selection)
	walk = func(parent *goquery.Selection) {
		children := parent.Children().Not(furniture)
		var kinds []string
		for _, child := range children.EachIter() {
			if kind := kindOf(child); !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
		// Rows may differ by a class, as odd and even do, so all that share a tag are tried too.
		for _, kind := range kinds {
			if tag, _, _ := strings.Cut(kind, "."); !slices.Contains(kinds, tag) && (tag == "tr" || tag == "li") {
				kinds = append([]string{tag}, slices.DeleteFunc(slices.Clone(kinds), func(k string) bool { return strings.HasPrefix(k, tag+".") })...)
			}
		}
		var within *goquery.Selection
		for _, kind := range kinds {
			rows := children.Filter(kind).Not("td,th,br,tr:not(:has(td))")
			if rows.Length() < 2 && !rows.Is("tr") || textOf(rows.First()) == "" {
				continue
			}
			if selector := selectorOf(doc, rows); selector != "" {
				sets = append(sets, rowSet{rows, selector, fieldsOf(rows)})
			}
			if rows.Length() > sampledRows {
				within = rows
			}
		}
		if within != nil {
			children = children.NotSelection(within) // the parts of a long list's rows are no better list
		}
		for _, child := range children.EachIter() {
			walk(child)
		}
	}
	walk(doc.Find("body"))
	slices.SortStableFunc(sets, func(a, b rowSet) int { return cmp.Compare(b.weight(), a.weight()) })
	return sets
}

// weight counts the values that a set would give. The columns of a layout have different things in them, and give few.
func (s rowSet) weight() int {
	shared := 0
	for _, f := range s.fields {
		if !f.Optional {
			shared++
		}
	}
	if s.rows.Is("tr,li,article") {
		shared *= 2
	}
	return s.rows.Length() * shared
}

var (
	// stableName leaves out the names that a build makes up, and those that CSS would need escaped.
	stableName = regexp.MustCompile(`^[A-Za-z][A-Za-z_-]*$`)
	// looks are classes that say how something is drawn, or what state it is in, and not what it is.
	looks = regexp.MustCompile(`^((tw|css|sc|is|has|text|bg|col|d|gap|items|justify|align|font|[mp][trblxy]?|[wh])-.*|ui|odd|even|active|selected|first|last|flex|grid|muted|small|bold|left|right|center)$`)
)

func classesOf(s *goquery.Selection) []string {
	return slices.DeleteFunc(strings.Fields(s.AttrOr("class", "")), func(class string) bool { return !stableName.MatchString(class) || looks.MatchString(class) })
}

// kindOf is a tag with its first class.
func kindOf(s *goquery.Selection) string {
	tag, classes := goquery.NodeName(s), classesOf(s)
	if !stableName.MatchString(strings.TrimRight(tag, "123456")) {
		tag = "*"
	}
	return strings.Join(append([]string{tag}, classes[:min(len(classes), 1)]...), ".")
}

// selectorOf gives a selector that matches these siblings and nothing else, or nothing.
// It names only classes that all of them have, as a row that it missed would be a row not read.
func selectorOf(doc *goquery.Document, siblings *goquery.Selection) string {
	selector := goquery.NodeName(siblings)
	if id := siblings.AttrOr("id", ""); siblings.Length() == 1 && stableName.MatchString(id) && !siblings.Is("tr") {
		return "#" + id
	}
	switch classes := classesOf(siblings); {
	case siblings.Is("tr"):
		if siblings.Parent().ChildrenFiltered("tr:not(:has(td))").Length() > 0 {
			selector += ":has(td)"
		}
	case siblings.Is("li"):
	case len(classes) > 0 && siblings.Filter("."+classes[0]).Length() == siblings.Length():
		selector += "." + classes[0]
	}
	parent := siblings.Parent()
	for range maxAncestors {
		anchor := kindOf(parent)
		if id := parent.AttrOr("id", ""); stableName.MatchString(id) {
			anchor = "#" + id
		}
		selector = anchor + " > " + selector
		if matched := doc.Find(selector); matched.Length() == siblings.Length() && (anchor != "tbody" || parent.Parent().AttrOr("id", "") == "") {
			return selector
		}
		parent = parent.Parent()
	}
	return ""
}

// fieldsOf proposes a table's columns by their headings, and else the parts of a row by their classes.
func fieldsOf(all *goquery.Selection) map[string]target {
	rows, fields := all.Slice(0, min(all.Length(), sampledRows)), map[string]target{}
	// add takes a target that no row has twice.
	add := func(name string, t target) bool {
		found := 0
		for _, row := range rows.EachIter() {
			matches := row.Find(t.CSS)
			if matches.Length() > 1 {
				return false
			}
			found += matches.Length()
		}
		for base, n := name, 2; fields[name] != (target{}); n++ {
			name = fmt.Sprint(base, "_", n)
		}
		t.Optional = found < rows.Length()
		if found > 0 && len(fields) < maxFields {
			fields[name] = t
		}
		return true
	}
	if first := rows.First(); first.Is("tr") {
		headings := first.Closest("table").Find("tr:has(th):not(:has(td))").First().Children()
		for i, cell := range first.Children().EachIter() {
			column := fmt.Sprintf("%s:nth-child(%d)", goquery.NodeName(cell), i+1)
			if cells := rows.ChildrenFiltered(column); textOf(cells) != textOf(cells.Find("[datetime]")) && textOf(cells) != "" {
				add(cmp.Or(identifier(textOf(headings.Eq(i))), identifier(strings.Join(classesOf(cell), " ")), fmt.Sprint("column_", i+1)), target{CSS: column})
			}
		}
	} else {
		addParts(rows, add)
	}
	// A time's text, such as "2 minutes ago", changes while the list is read.
	add("time", target{CSS: "[datetime]", Attr: "datetime"})
	if len(fields) == 0 {
		fields["text"] = target{}
	}
	if i := slices.IndexFunc([]string{"data-id", "id"}, func(a string) bool { return rows.Filter("["+a+"]").Length() == rows.Length() }); i >= 0 && fields["id"] == (target{}) {
		fields["id"] = target{Attr: []string{"data-id", "id"}[i]}
	}
	return fields
}

// addParts offers each element that has text of its own, by the first selector that is unique in a row.
func addParts(rows *goquery.Selection, add func(string, target) bool) {
	tried := map[string]bool{}
	for _, part := range rows.Find("*").Not(unseen).Not("svg *,button,button *,[datetime],:has([datetime])").EachIter() {
		if !slices.ContainsFunc(part.Contents().Nodes, func(n *html.Node) bool { return n.Type == html.TextNode && strings.TrimSpace(n.Data) != "" }) {
			continue
		}
		var selectors []string
		for _, class := range slices.Backward(classesOf(part)) {
			selectors = append(selectors, "."+class)
		}
		for _, selector := range append(selectors, goquery.NodeName(part)) {
			taken, known := tried[selector]
			if !known {
				name := cmp.Or(map[string]string{"a": "link", "h2": "title", "h3": "title", "h4": "title", "p": "text"}[selector], identifier(selector))
				taken = name != "" && add(name, target{CSS: selector})
				tried[selector] = taken
			}
			if taken {
				break
			}
		}
	}
}
