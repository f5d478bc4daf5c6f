package httpapi

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/verifiers/reading"
)

// OnlyPage gives the items of a reply that another rung fetched, such as a tool's, which usually
// passes on an API's answer. Like a last page, it must report no failure and no further page.
func OnlyPage(job reading.Job, reply contract.Reply) (expr.Value, error) {
	a := &answer{status: http.StatusOK, body: reply.Body.JSON()}
	if _, err := a.decode(job.Source); err != nil {
		return expr.Value{}, err
	}
	c := &chain{job: job, pages: 1}
	page, err := c.take(reply, a.body)
	if err != nil {
		return expr.Value{}, err
	}
	return page.Items, cmp.Or(c.end(reply, page), checkTotal(page, page.Items.Count()))
}

// Signs is what a reply that a page fetched for itself says about its own worth.
type Signs struct {
	// Failure is set if it reports one.
	Failure readback.Reason
	// List is the path of its rows, and More that of a field which announces further ones.
	List, More string
	Rows       int
}

// SignsIn reads a reply for which no contract gives items or paging.
func SignsIn(body expr.Value) Signs {
	s := Signs{List: listIn(body, "body"), More: markerIn(body, "body", false), Rows: rowsIn(body)}
	err := checkNoFailure(body)
	if failureFlag(body) != "" {
		err = reported(body.JSON(), "that the request failed")
	}
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok {
		s.Failure = cause.Reason
	}
	return s
}

// listIn gives the path of the list that rowsIn counts.
func listIn(v expr.Value, path string) (found string) {
	if isList(v) {
		return path
	}
	most := -1
	for _, name := range v.Names() {
		member, _ := v.Field(name)
		if paging.RoleOf(name) == paging.Rows && isList(member) {
			return path + "." + name
		}
		if inner := listIn(member, path+"."+name); inner != "" && rowsIn(member) > most {
			found, most = inner, rowsIn(member)
		}
	}
	return found
}

// Refusal explains the status of another rung's response, if that is no success.
func Refusal(response *http.Response) error {
	a := &answer{status: response.StatusCode, header: response.Header}
	switch {
	case a.status < http.StatusMultipleChoices:
		return nil
	case a.status < http.StatusBadRequest:
		return reading.Unresolvedf(readback.ReasonRedirected, "the source answered %d, and Readback does not follow it; give the url that it leads to", a.status)
	case a.status == http.StatusNotFound || a.status == http.StatusGone:
		return reading.Unresolvedf(readback.ReasonBadStatus, "the source answered %d; check the url", a.status)
	}
	return a.checkStatus()
}
