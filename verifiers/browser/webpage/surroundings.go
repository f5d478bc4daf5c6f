package webpage

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// Surroundings is what a page shows outside its rows.
type Surroundings struct {
	Address  string    `json:"address"`
	Controls []Control `json:"controls"`
	// Ranges holds the texts that match Range.
	Ranges []string `json:"ranges"`
	Alerts []Alert  `json:"alerts"`
}

// Alert is a message that the page draws attention to.
type Alert struct {
	Text  string `json:"text"`
	Class string `json:"class"`
}

// Progress is how far a read has come.
type Progress struct {
	Rows, Pages int
	// Empty holds the texts of the empty marker, which may itself be an alert.
	Empty []string
	// Counted says that the contract's total equals Rows, and Stated that a count in ARIA attributes does.
	Counted, Stated bool
	// Hidden counts the rows that are in the document and were never shown.
	Hidden int
	// Doubt is a rung's own reason to think that there may be further rows.
	Doubt string
}

// Doubt finds a known sign that the list goes on, or failed.
func (s Surroundings) Doubt(read Progress) error {
	const remedy = "name the way on under next or more, or give a total"
	for _, a := range s.Alerts {
		if read.Rows == 0 && a.Text != "" && !slices.Contains(read.Empty, a.Text) && failure.MatchString(a.Class+" "+a.Text) {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the list is empty beside an error, so it may not have loaded: %q", a.Text)
		}
	}
	here := placeOf(s.Address)
	page := max(read.Pages, here.page)
	for _, c := range s.Controls {
		if c.Current && c.InPager {
			page = max(page, c.number())
		}
	}
	for _, c := range s.Controls {
		// A total outweighs a label, which may be another list's, but not a link to a later page of this one.
		if !c.Disabled && (!read.Counted && c.saysOnward(page) || c.leadsOn(here, page, read.Rows)) {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the page has a control that the contract does not follow; %s: %q", remedy, c.Label)
		}
	}
	for _, text := range s.Ranges {
		if m := Range.FindStringSubmatch(text); m != nil && !read.Counted && count(m[2]) < count(m[3]) && (m[1] != "" || read.Rows < count(m[3])) {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the page says that there is more than the %d rows read; %s: %q", read.Rows, remedy, text)
		}
	}
	return nil
}

var groupMarks = strings.NewReplacer(",", "", ".", "")

func count(text string) int {
	n, _ := strconv.Atoi(groupMarks.Replace(text)) // what is no number counts as 0
	return n
}

func (c Control) number() int {
	if m := number.FindStringSubmatch(c.Label); m != nil {
		return count(m[1])
	}
	return 0
}

var (
	pageParam   = pattern(`(^|[_.\[-])(paged?|pg|seite|p[aá]gina|strona|sayfa)([_.\[-]?(no|nr|num|number|index))?\]?$|^currentpage$`)
	offsetParam = pattern(`(^|[_.\[-])(offset|start|skip|from)\]?$`)
	pageInPath  = pattern(`/(?:page|seite|pagina)[/-]?(\d+)(?:\.html?)?$`)
)

// place is an address, taken apart into the list that it shows and the page of that list.
type place struct {
	list  string
	page  int
	query url.Values
}

func placeOf(address string) place {
	u, err := url.Parse(address)
	if err != nil {
		return place{}
	}
	path, _, _ := strings.Cut(u.Path, ";")
	p := place{list: u.Host + strings.TrimSuffix(path, "/"), page: 1, query: u.Query()}
	if route, err := url.Parse(strings.TrimPrefix(u.EscapedFragment(), "!")); err == nil && strings.HasPrefix(route.Path, "/") {
		p.list, p.query = p.list+strings.TrimSuffix(route.Path, "/"), route.Query()
	}
	if m := pageInPath.FindStringSubmatch(p.list); m != nil {
		p.list, p.page = strings.TrimSuffix(p.list, m[0]), count(m[1])
	}
	for name := range p.query {
		if isPageParam(name) {
			p.page = count(p.query.Get(name))
		}
	}
	return p
}

func isPageParam(name string) bool {
	return pageParam.MatchString(name) && !strings.Contains(strings.ToLower(name), "per")
}

// saysOnward takes page for the number of the present page. Only the very next number counts: larger ones may be page sizes or years.
func (c Control) saysOnward(page int) bool {
	return c.Next || onward.MatchString(c.Label) || c.Place == Below && further.MatchString(c.Label) || c.InPager && c.number() == page+1
}

// leadsOn finds a link to a later page of the list.
func (c Control) leadsOn(here place, page, rows int) bool {
	following := c.number() == page+1
	there := placeOf(c.Link)
	if c.Link == "" || there.list != here.list {
		return false
	}
	// Where pages count from 0, the first has no number in its address, and the second has 1.
	later := there.page > here.page || following && there.page == page && there.query.Encode() != here.query.Encode()
	for name := range there.query {
		value, was := there.query.Get(name), here.query.Get(name)
		switch n := count(value); {
		case value == was, isPageParam(name), name == replies.NonceParam:
		case offsetParam.MatchString(name) && n > count(was) && n >= rows && n <= count(was)+rows+1 && rows > 0 && (n > 1 || !strings.Contains(name, "start")),
			n == max(count(was), 1)+1 && (following || name == "p"):
			later = true
		case was != "":
			// Another filter makes it another list.
			return false
		}
	}
	return later
}
