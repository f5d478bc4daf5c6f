package replies

import (
	"net/http"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/verifiers/reading"
)

var (
	itemCounts       = strings.Fields("total count totalcount totalelements totalitems totalresults totalrecords totalentries totalsize totalrows totalhits nbhits numfound odatacount")
	pageCounts       = strings.Fields("totalpages nbpages pagecount")
	itemCountHeaders = []string{"X-Total-Count", "X-Total", "X-Wp-Total", "Total", "Total-Count", "X-Pagination-Total-Count"}
	pageCountHeaders = []string{"X-Total-Pages", "X-Wp-Totalpages", "X-Pagination-Page-Count"}
)

// rowsIn counts a page's rows as they were sent, before items could filter them.
func rowsIn(v expr.Value) (most int) {
	if isList(v) {
		return v.Count()
	}
	for _, name := range v.Names() {
		member, _ := v.Field(name)
		if paging.RoleOf(name) == paging.Rows && isList(member) {
			return member.Count()
		}
		most = max(most, rowsIn(member))
	}
	return most
}

func isList(v expr.Value) bool {
	_, ok := v.Items()
	return ok
}

// checkCounts holds the counts that a listing volunteers on its last page against all that was read.
func (l *Pages) checkCounts(body expr.Value, page contract.Page, header http.Header) error {
	if page.HasTotal || body.IsResource() || !isList(page.Items) && !body.IsEnvelope() && !isSearch(body) {
		return nil
	}
	where := l.countIn(body, "body")
	exceeding := func(names []string, read int) {
		if i := slices.IndexFunc(names, func(name string) bool { return number(header.Get(name)) > float64(read) }); i >= 0 {
			where = "the header " + names[i]
		}
	}
	exceeding(pageCountHeaders, l.count)
	exceeding(itemCountHeaders, l.rows)
	if where == "" {
		return nil
	}
	return reading.Unresolvedf(readback.ReasonIncomplete, "%s counts more than was read (items: %d, pages: %d); follow the pages, as in `next: {param: page, value: …}` or, "+
		"if that number counts something else, name the list's own count with %s", where, l.rows, l.count, ownCount(body))
}

// ownCount quotes the line that would count a listing by a field named after its list, if it has one.
func ownCount(body expr.Value) string {
	for _, f := range fieldsOf(body, "body") {
		if slices.ContainsFunc(body.Names(), func(list string) bool { return paging.Counts(f.name, list) }) {
			return "`total: " + f.path() + "`"
		}
	}
	return "`total`. If it counts nothing, add its name to `unpaged: [total]` on the source"
}

// countIn gives the path of a count that the read falls short of.
func (l *Pages) countIn(object expr.Value, path string) string {
	if object.IsResource() {
		return ""
	}
	fields := fieldsOf(object, path)
	hasRows := slices.ContainsFunc(fields, func(f field) bool {
		return isList(f.value) || paging.RoleOf(f.name) == paging.Rows && rowsIn(f.value) > 0 || f.plain == "embedded"
	})
	for _, f := range fields {
		stated := f.value
		if inner, ok := stated.Field("value"); ok {
			stated = inner // as Elasticsearch writes its total
		}
		switch {
		case (f.plain == "total" || f.plain == "count") && slices.Contains(l.Job.Source.Unpaged, f.name):
		case slices.Contains(itemCounts, f.plain):
			if hasRows && number(string(stated.JSON())) > float64(l.rows) {
				return f.path()
			}
		case slices.Contains(pageCounts, f.plain):
			if hasRows && number(string(stated.JSON())) > float64(l.count) {
				return f.path()
			}
		case paging.RoleOf(f.name) == paging.Rows || !hasRows && f.plain != "shards":
			if where := l.countIn(f.value, f.path()); where != "" {
				return where
			}
		}
	}
	return ""
}

// isSearch knows the answer of Elasticsearch and its kin.
func isSearch(body expr.Value) bool {
	hits, _ := body.Field("hits")
	return hits.IsEnvelope()
}
