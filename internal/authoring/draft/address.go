package draft

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// address is a URL as a contract writes it. It may hold variables and secret references, so net/url cannot take it apart.
type address struct {
	origin, user string
	// path starts with a slash, unless it is empty. Each pair of the query is as it was typed.
	path  string
	query []string
	// fragment is kept for pages only, whose scripts may route by it.
	fragment string
	// known has the operator's addresses. One that starts this address is written by its name.
	known contract.Deployment
}

// In the path, the question mark of {?order} begins no query.
var addressParts = regexp.MustCompile(`^((?i:https?)://)(?:([^/?#]*)@)?([^/?#@{]+)((?:\{[^{}]*\}|[^?#])*)(?:\?([^#]*))?(#.*)?$`)

func addressReference(name string) string { return "${address:" + name + "}" }

func parseAddress(text string, known contract.Deployment) (address, error) {
	for name, value := range known {
		text = strings.Replace(text, addressReference(name), value, 1)
	}
	part := addressParts.FindStringSubmatch(strings.ReplaceAll(strings.TrimSpace(text), " ", "%20"))
	if part == nil {
		return address{}, errors.New("the address must start with https:// or http://, and name a host; for ${address:NAME}, give --address NAME=URL")
	}
	query := slices.DeleteFunc(strings.Split(part[5], "&"), func(pair string) bool { return pair == "" })
	return address{origin: strings.ToLower(part[1]) + part[3], user: part[2], path: part[4], query: query, fragment: part[6], known: known}, nil
}

func (a address) String() string {
	start, longest := a.origin+a.path, 0
	for _, name := range slices.Sorted(maps.Keys(a.known)) {
		if rest, ok := strings.CutPrefix(a.origin+a.path, a.known[name]); ok && len(a.known[name]) > longest && (rest == "" || rest[0] == '/' || rest[0] == '{') {
			start, longest = addressReference(name)+rest, len(a.known[name])
		}
	}
	switch {
	case len(a.query) == 0:
		return start
	case strings.Contains(a.path, "{?"):
		return start + "&" + strings.Join(a.query, "&")
	}
	return start + "?" + strings.Join(a.query, "&")
}

func unescaped(text string) string {
	plain, err := url.QueryUnescape(text)
	if err != nil {
		return text
	}
	return plain
}

func splitPair(pair string) (name, value string) {
	name, value, _ = strings.Cut(pair, "=")
	return unescaped(name), unescaped(value)
}

func (a address) has(name string) bool { return slices.Contains(a.names(), name) }

func (a address) names() (names []string) {
	for _, pair := range a.query {
		name, _ := splitPair(pair)
		names = append(names, name)
	}
	return names
}

// with sets a query parameter.
func (a address) with(name, value string) address {
	a.query = slices.DeleteFunc(slices.Clone(a.query), func(pair string) bool {
		other, _ := splitPair(pair)
		return other == name
	})
	a.query = append(a.query, url.QueryEscape(name)+"="+url.QueryEscape(value))
	return a
}

// words gives the segments of the path and the values of the query.
func (a address) words() (words []string) {
	for segment := range strings.SplitSeq(a.path, "/") {
		words = append(words, unescaped(segment))
	}
	for _, pair := range a.query {
		_, value := splitPair(pair)
		words = append(words, value)
	}
	return words
}

// fromTheStart leaves out what asks for a later page, as an address that was copied from a browser may.
func (a address) fromTheStart() (_ address, dropped []string) {
	a.query = slices.DeleteFunc(slices.Clone(a.query), func(pair string) bool {
		name, value := splitPair(pair)
		place := paging.RoleOf(name) == paging.PageNumber || slices.Contains([]string{"offset", "skip"}, paging.Plain(name))
		if place && digits.MatchString(value) {
			dropped = append(dropped, pair)
			return true
		}
		return false
	})
	return a, dropped
}

var (
	digits = regexp.MustCompile(`^\d+$`)
	// queryTerm is a word of a search such as to:ann@shop.example+is:read.
	queryTerm = regexp.MustCompile(`(?i)(^|[:+,=]|%20|%3A|%2C|%22|")`)
)

// withVariables puts a param's name wherever its value is a whole segment, a whole value or a term of a search.
func (a address) withVariables(params map[string]string) address {
	variable := func(text string) string {
		for _, name := range slices.Sorted(maps.Keys(params)) {
			if text != "" && (params[name] == text || params[name] == unescaped(text)) {
				return "{" + name + "}"
			}
		}
		return ""
	}
	segments := strings.Split(a.path, "/")
	for i, segment := range segments {
		segments[i] = cmp.Or(variable(segment), segment)
	}
	a.path, a.query = strings.Join(segments, "/"), slices.Clone(a.query)
	for i, pair := range a.query {
		if name, value, _ := strings.Cut(pair, "="); paging.RoleOf(name) != paging.PageSize && strings.Contains(pair, "=") && !strings.Contains(value, "{") {
			a.query[i] = name + "=" + replaceTerms(value, variable)
		}
	}
	return a
}

// replaceTerms replaces the longest runs of terms for which variable has a name.
func replaceTerms(text string, variable func(string) string) string {
	seams := append(queryTerm.FindAllStringIndex(text, -1), []int{len(text), len(text)})
	for i, from := range seams {
		for _, to := range slices.Backward(seams[i+1:]) {
			if name := variable(text[from[1]:to[0]]); name != "" {
				return text[:from[1]] + name + replaceTerms(text[to[0]:], variable)
			}
		}
	}
	return text
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// identifier makes words fit to name a source, a field or a secret. It is empty if they hold no letter to start with.
func identifier(text string) string {
	return strings.TrimRight(strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(text), "_"), "_0123456789"), "_")
}

// sourceName takes the list's own name or, where that says nothing, the last word of the path.
func (a address) sourceName(list string) string {
	var names []string
	if paging.RoleOf(list) != paging.Rows {
		names = append(names, list)
	}
	for _, segment := range slices.Backward(strings.Split(a.path, "/")) {
		if word, _, _ := strings.Cut(segment, "{"); !strings.ContainsAny(word, "$0123456789") && !slices.Contains([]string{"search", "list", "query"}, word) {
			word, _, _ = strings.Cut(word, ".")
			names = append(names, unescaped(word))
		}
	}
	for _, name := range names {
		if name = identifier(name); expr.IsIdentifier(name) && contract.CanNameSource(name) {
			return name
		}
	}
	return "rows"
}

// repeats reports whether a field's text is a segment of the path, or the value of the parameter of its name.
func (a address) repeats(field, text string) bool {
	return slices.Contains(address{path: a.path}.words(), text) || slices.ContainsFunc(a.query, func(pair string) bool {
		name, value := splitPair(pair)
		return value == text && paging.Plain(name) == paging.Plain(field)
	})
}
