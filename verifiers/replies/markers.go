package replies

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/verifiers/reading"
)

var (
	tokenHeaders = []string{"X-Next-Page", "X-Next-Cursor", "X-Next-Page-Token", "X-Ms-Continuation", "X-Continuation-Token"}
	contentRange = regexp.MustCompile(`\d+-(\d+)/(\d+)`)
)

// checkLastPage refuses to take a page for the last while it says that there is another.
func checkLastPage(body, items expr.Value, header http.Header) error {
	_, isList := items.Items()
	marker := markerIn(body, "body", isList)
	if i := slices.IndexFunc(tokenHeaders, func(name string) bool { return header.Get(name) != "" }); i >= 0 {
		marker = "the header " + tokenHeaders[i]
	}
	if span := contentRange.FindStringSubmatch(header.Get("Content-Range")); span != nil && number(span[1])+1 < number(span[2]) {
		marker = "the header Content-Range"
	}
	if marker != "" {
		return reading.Unresolvedf(readback.ReasonIncomplete, "%s says that there is more, and the contract does not follow it; add or correct next, as in `next: {param: NAME, value: …}`", marker)
	}
	return nil
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(strings.Trim(text, `"`), 64) // what is no number counts as 0
	return n
}

// field is a member of an object, or of one of its paging containers.
type field struct {
	parent, name, plain string
	value               expr.Value
}

func (f field) path() string { return f.parent + "." + f.name }

func fieldsOf(object expr.Value, path string) []field {
	names := object.Names()
	fields := make([]field, 0, len(names))
	for _, name := range names {
		value, _ := object.Field(name)
		f := field{path, name, paging.Plain(name), value}
		if paging.Holds(f.name) && len(value.Names()) > 0 && !isNextLink(value) {
			fields = append(fields, fieldsOf(value, f.path())...)
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

// isListing reports whether an object holds rows under one of the usual names.
func isListing(object expr.Value) bool {
	return slices.ContainsFunc(object.Names(), func(name string) bool {
		value, _ := object.Field(name)
		_, isList := value.Items()
		return paging.RoleOf(name) == paging.Rows && (isList || isListing(value))
	})
}

// markerIn gives the path of a field that announces another page. It looks through nested
// objects, as GraphQL needs, but not into lists.
func markerIn(object expr.Value, path string, listing bool) string {
	fields := fieldsOf(object, path)
	if len(fields) == 0 {
		return ""
	}
	listing = listing || isListing(object)
	var leftover string
	var ended bool
	for _, f := range fields {
		switch r := paging.RoleOf(f.name); {
		case r == paging.MoreFlag && isSet(f.value), r == paging.LastFlag && isFalse(f.value),
			(f.plain == "last" || f.plain == "lastpage") && listing && isFalse(f.value), r == paging.CutFlag && listing && isSet(f.value):
			return f.path()
		case holdsNextLink(f):
			leftover = f.path()
		case r == paging.MoreFlag && isFalse(f.value), r == paging.LastFlag && isSet(f.value):
			ended = true
		case r == paging.Token, r == paging.VagueToken && listing:
			if isSet(f.value) {
				leftover = f.path()
			}
		case f.plain == "offset" && listing:
			if text := string(f.value.JSON()); strings.Trim(text, `"0123456789`) != "" && text[0] == '"' {
				leftover = f.path()
			}
		case len(f.value.Names()) > 0:
			if marker := markerIn(f.value, f.path(), false); marker != "" {
				return marker
			}
		}
	}
	if ended {
		return ""
	}
	if leftover == "" && listing {
		return counterIn(fields)
	}
	return leftover
}

// holdsNextLink finds a link that gives its relation as a value, alone or in a list, as Atom, FHIR and Siren do.
func holdsNextLink(f field) bool {
	if !paging.Holds(f.name) && !strings.HasSuffix(f.plain, "link") && !strings.HasSuffix(f.plain, "links") {
		return false
	}
	links, _ := f.value.Items()
	return isNextLink(f.value) || slices.ContainsFunc(links, isNextLink)
}

var nextRelation = regexp.MustCompile(`(?i)["\s/]next([-_]?page)?["\s]`)

// isNextLink is false for a link whose target is left blank.
func isNextLink(link expr.Value) bool {
	var next, blank bool
	for _, name := range link.Names() {
		value, _ := link.Field(name)
		switch plain := paging.Plain(name); {
		case paging.RoleOf(name) == paging.Relation:
			next = next || nextRelation.Match(value.JSON())
		case plain == "href" || plain == "url" || plain == "uri":
			blank = !isSet(value)
		}
	}
	return next && !blank
}

func isFalse(v expr.Value) bool { return expr.IsScalar(v.Val()) && expr.TextOf(v.Val()) == "false" }

// counterIn finds page numbers or offsets that stop short of the stated end.
func counterIn(fields []field) string {
	find := func(names ...string) (path string, n float64) {
		for _, f := range fields {
			if slices.Contains(names, f.plain) && f.value.Count() == 1 {
				return f.path(), number(string(f.value.JSON()))
			}
		}
		return "", 0
	}
	// Pages are taken to be numbered from 1, which errs on the safe side.
	if path, pages := find("totalpages", "pagecount", "lastpage", "pages"); pages > 1 {
		if at, page := find("page", "currentpage", "pagenumber"); at != "" && page < pages {
			return path
		}
	}
	if path, total := find("total", "totalcount"); total > 0 {
		at, offset := find("offset", "startat", "skip")
		if _, limit := find("limit", "maxresults"); at != "" && limit > 0 && offset+limit < total {
			return path
		}
	}
	return ""
}

// checkRowsWhole refuses rows that hold only the first page of a list of their own, as
// GraphQL connections and Stripe's expanded lists do. No next can follow those.
func checkRowsWhole(items expr.Value, body []byte) error {
	list, _ := items.Items()
	// Most answers are spared the walk.
	if len(list) == 0 || !bytes.Contains(body, []byte("hasNextPage")) && !bytes.Contains(body, []byte("has_more")) {
		return nil
	}
	if slices.ContainsFunc(list, holdsCutList) {
		return reading.Unresolvedf(readback.ReasonIncomplete,
			"an item holds only the first page of a list of its own; read that list with for_each, or leave it out with items")
	}
	return nil
}

func holdsCutList(v expr.Value) bool {
	if items, ok := v.Items(); ok {
		return slices.ContainsFunc(items, holdsCutList)
	}
	return slices.ContainsFunc(v.Names(), func(name string) bool {
		member, _ := v.Field(name)
		if name == "hasNextPage" || name == "has_more" && isListing(v) {
			return isSet(member)
		}
		return holdsCutList(member)
	})
}
