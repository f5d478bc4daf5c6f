package webpage

import "strings"

// A Role is an ARIA role, and the elements that have it unless their role attribute names another.
type Role struct {
	Name     string `json:"name"`
	Selector string `json:"selector"`
}

func inputs(types string) string {
	return "input[type=" + strings.Join(strings.Fields(types), " i],input[type=") + " i]"
}

// Roles drives both readers of a page, so its selectors keep to what both can match. A target finds
// an element by every role that fits it, so a grid's td is a cell too. An outline shows the first.
var Roles = []Role{
	{"link", "a[href]"},
	{"button", "button," + InputButtonSelector},
	{"checkbox", inputs("checkbox")},
	{"radio", inputs("radio")},
	{"searchbox", inputs("search")},
	{"spinbutton", inputs("number")},
	{"slider", inputs("range")},
	{"textbox", "textarea,input:not(" + InputButtonSelector + "," + inputs("checkbox radio search number range") + ")"},
	{"listbox", "select[multiple]"},
	{"combobox", "select:not([multiple])"},
	{"option", "option"},
	{"form", "form"},
	{"group", "fieldset,details"},
	{"meter", "meter"},
	{"progressbar", "progress"},
	{"status", "output"},

	{"table", "table"},
	{"caption", "caption"},
	{"rowgroup", "thead,tbody,tfoot"},
	{"row", "tr"},
	{"gridcell", "[role=grid] td,[role=treegrid] td"},
	{"cell", "td"},
	{"rowheader", "th[scope=row i]"},
	{"columnheader", "th:not([scope=row i])"},
	{"list", "ul,ol,menu"},
	{"listitem", "li"},
	{"term", "dt"},
	{"definition", "dd"},

	{"banner", "header"},
	{"navigation", "nav"},
	{"search", "search"},
	{"main", "main"},
	{"complementary", "aside"},
	{"contentinfo", "footer"},
	{"region", "section[aria-label],section[aria-labelledby]"},
	{"article", "article"},
	{"dialog", "dialog"},

	{"heading", "h1,h2,h3,h4,h5,h6"},
	{"paragraph", "p"},
	{"blockquote", "blockquote"},
	{"code", "code"},
	{"emphasis", "em"},
	{"strong", "strong"},
	{"time", "time"},
	{"figure", "figure"},
	{"img", `img:not([alt=""])`},
	{"separator", "hr"},
}

// InputButtonSelector matches the inputs that are buttons.
var InputButtonSelector = inputs("button submit reset image")

// NamedByContent lists the roles whose elements, with no label, are named by their text.
var NamedByContent = strings.Fields("button cell checkbox columnheader gridcell heading link listitem menuitem option radio row rowheader switch tab tooltip treeitem")
