// Package signs defines, once for all rungs, how a site shows that an answer is not the whole truth: a sign-in
// address, an old copy, a loading marker, an error, or a way to further rows.
//
// A rung gathers what it sees into [Surroundings], and [Surroundings.Doubt] judges it.
package signs

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const of = `(?:of|von|de|sur|di|van)`

// These patterns also run in pages, so they keep to what RE2 and JavaScript share. Case never counts.
var (
	// Loading is busy wherever it shows, and LoadingStatus only in a live region: elsewhere "Loading" may be a lorry's state.
	Loading       = pattern(`^(loading|please wait|fetching|wird geladen|lädt|chargement|cargando|carregando|caricamento)[^.…]{0,40}(\.\.\.|…)$`)
	LoadingStatus = pattern(`^(loading|please wait)\b.{0,40}$`)
	// Range matches "Showing 1 to 20 of 57" and "Page 1 of 3".
	Range = pattern(`^(?:\D{0,30}\d[\d,.]* ?(?:to|bis|à|a|-|–|—) ?|(page|seite|p[aá]gina) |(?:showing|displaying) )(\d[\d,.]*) ?(?:` + of + `|/) ?(\d[\d,.]*).{0,60}$`)
	// Pager matches the class or label of what holds page numbers.
	Pager  = pattern(`pagina|pager|paging`)
	onward = pattern(`^(((go to )?next( page| \d+)?|older( posts| entries)?|(load|show|view) more( results| rows| items)?|more results)[ .…›»>→]*|[›»>→]+)$`)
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
	ControlSelector = `a[href],button,[role=button],[role=link]`
	CurrentSelector = `[aria-current]:not([aria-current=false]),.active,.current`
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
			"pager": source(Pager), "onward": source(onward), "number": source(number),
		},
		"busy": BusySelector, "status": StatusSelector, "alert": AlertSelector, "control": ControlSelector, "current": CurrentSelector,
		"ticked": Ticked, "unticked": Unticked, "maxNote": MaxNote,
	}
}

var (
	signInAddress = pattern(`//(login|signin|sso|auth|accounts)\.|/(log[-_]?[io]n|sign[-_]?[io]n|sso|saml2?|auth|authorize|authenticate|sessions?/new)([/.;#]|$)`)
	query         = regexp.MustCompile(`\?[^#]*`)
)

// LeadsToSignIn counts, so as to leave alone a source whose own address, home, has such a word in it.
func LeadsToSignIn(home, address string) bool {
	words := func(address string) int {
		return len(signInAddress.FindAllString(query.ReplaceAllString(address, ""), -1))
	}
	return words(address) > words(home)
}

// Stale finds a cache's copy from before a request made so long ago, which could miss the very write in question.
func Stale(header http.Header, since time.Duration) (seconds float64, stale bool) {
	age, err := strconv.ParseFloat(header.Get("Age"), 64)
	// Age is in whole seconds, so a fresh answer may show one too many.
	return age, err == nil && age > since.Seconds()+1
}
