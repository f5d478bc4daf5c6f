// Package webpage has what a rendered and a fetched page share: the browser rung's keys, the roles of elements, and the signs
// that a page is not the whole truth, such as a loading marker, an error, a document that breaks off or a way to further rows.
//
// Start with [Source]. A reader gathers a page's texts into a [Sheet] and what else it sees into [Surroundings], which [Proof] judges.
package webpage

import (
	"regexp"
	"strings"
)

const of = `(?:of|von|de|sur|di|van)`

// The exported patterns also run in pages, so they keep to what RE2 and JavaScript share. Case never counts.
var (
	// Loading is busy wherever it shows, and LoadingStatus only in a live region: elsewhere "Loading" may be a lorry's state.
	Loading       = pattern(`^(loading|please wait|fetching|wird geladen|lädt|chargement|cargando|carregando|caricamento)[^.…]{0,40}(\.\.\.|…)$`)
	LoadingStatus = pattern(`^(loading|please wait)\b.{0,40}$`)
	// Range matches "Showing 1 to 20 of 57" and "Page 1 of 3".
	Range = pattern(`^(?:\D{0,30}\d[\d,.]* ?(?:to|bis|à|a|-|–|—) ?|(page|seite|p[aá]gina) |(?:showing|displaying) )(\d[\d,.]*) ?(?:` + of + `|/) ?(\d[\d,.]*).{0,60}$`)
	// Pager matches the class or label of what holds page numbers.
	Pager  = pattern(`pagina|pager|paging`)
	onward = pattern(`^(((go to )?next( page| \d+)?|older( posts| entries)?|(load|show|view) more( results| rows| items)?|more results)[ .…›»>→]*|[›»>→]+)$`)
	// further is a sign only below the rows, as a site's menu has such words too.
	further = pattern(`^[^\pL\d]*((see|show|view|load) (more|older|earlier)\b.{0,20}|more|mehr (anzeigen|laden)|(voir|afficher|charger) plus|(ver|mostrar|cargar|carregar) m[aá]i?s)[^\pL\d]*$`)
	seeAll  = pattern(`^((see|show|view|list) )?(all|everything|the rest)\P{L}*$`)
	// Rest matches a note such as "and 3 more" or "Only the latest 20 are shown".
	Rest   = pattern(`^(\W*(and |plus )?\d+ (more|others?|older|further|hidden)\b.{0,40}|\W*((see|show|view|load) )?more\W*|.{0,20}\b(only|showing)\b.{0,20}\b(first|last|latest|newest|recent)\b(?: \d+)?(?: (?:rows?|items?|results?|entries|are|is|shown)\b.{0,30})?\W*)$`)
	number = pattern(`^(?:(?:go to )?page )?(\d{1,6})$`)
	// failure is matched against an alert's class and text.
	failure = pattern(`error|danger|fail|could ?n.?t|can.?t|cannot|unable|went wrong|try again|unavailable|timed? ?out|expired|denied|problem|offline|fehler|erreur|erro\b`)
)

func pattern(text string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + text) }

// Selectors that both kinds of page rung can match.
const (
	BusySelector    = `[aria-busy=true],progress:not([value]),[role=progressbar]:not([aria-valuenow]),.spinner,.spinner-border,.loading,.skeleton`
	StatusSelector  = `[role=status],[aria-live]`
	AlertSelector   = `[role=alert],[role=alertdialog],.alert-danger,.alert-error`
	ControlSelector = `a[href],button,summary,select,input[type=submit],input[type=button],input[type=image],[role=button],[role=link],[role=tab],[onclick]`
	CurrentSelector = `[aria-current]:not([aria-current=false]),.active,.current`
)

// Selectors that say what a control is for, and where it stands.
const (
	// InertSelector matches what holds only controls that bring no rows: menus, column headers, searches and what is open already.
	InertSelector = `thead th,[role=columnheader],[aria-haspopup]:not([aria-haspopup=false]),[role=combobox],[role=menu],[role=search],search,[download],[type=reset],` +
		`[data-toggle=dropdown],[data-toggle=modal],[data-bs-toggle=dropdown],[data-bs-toggle=modal],[role=tab][aria-selected=true],button[aria-expanded=true],details[open]>summary`
	// QuerySelector matches the fields that make a form a search.
	QuerySelector = `input:not([type]),input[type=text],input[type=search],input[type=email],input[type=date],textarea`
	// ScriptedSelector matches a link that a script answers.
	ScriptedSelector = `[onclick],[data-remote],[hx-get],[data-hx-get],[href^="javascript:"]`
	// HolderSelector matches what could take rows. A closed details element with a text and none of these is a note.
	HolderSelector = `table,ul,ol,template,iframe,turbo-frame,include-fragment,[hx-get],[data-src],[data-url]`
	// ApartSelector and FootSelector match the parts of a page that are not the list's, unless they hold it.
	ApartSelector = `aside,dialog,[role=complementary],[role=dialog],[role=banner],body>header`
	FootSelector  = `footer,[role=contentinfo],.footer,#footer`
	MainSelector  = `main,[role=main]`
	// CaptionSelector matches what may stand between a list and the block above it.
	CaptionSelector = `thead,caption,colgroup,tr,h1,h2,h3,h4,h5,h6,br,hr`
	// UnsplitSelector matches the markup that may stand within a number.
	UnsplitSelector = `mark,wbr`
)

// MinNote is the length of the shortest text that makes a closed details element a note, and MaxLabel that of the longest label.
const (
	MinNote  = 20
	MaxLabel = 60
)

// Ticked and Unticked are the text of a checkbox or a radio button.
const (
	Ticked   = "true"
	Unticked = "false"
)

// MaxNote is the length of the longest text that is looked at as a marker.
const MaxNote = 120

// ForScripts gives the definitions that a page's scripts need.
func ForScripts() map[string]any {
	source := func(r *regexp.Regexp) string { return strings.TrimPrefix(r.String(), `(?i)`) }
	return map[string]any{
		"patterns": map[string]string{
			"loading": source(Loading), "loadingStatus": source(LoadingStatus), "range": source(Range),
			"pager": source(Pager), "rest": source(Rest),
		},
		"roles": Roles, "namedByContent": NamedByContent,
		"busy": BusySelector, "status": StatusSelector, "alert": AlertSelector, "control": ControlSelector, "current": CurrentSelector,
		"inert": InertSelector, "query": QuerySelector, "scripted": ScriptedSelector, "holder": HolderSelector, "apart": ApartSelector,
		"foot": FootSelector, "main": MainSelector, "caption": CaptionSelector, "unsplit": UnsplitSelector,
		"seam": Seam, "inRow": InRow, "minNote": MinNote, "maxLabel": MaxLabel, "ticked": Ticked, "unticked": Unticked, "maxNote": MaxNote,
	}
}
