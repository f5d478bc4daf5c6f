package httpapi

import (
	"cmp"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

// OnlyPage gives the items of a reply that another rung fetched, such as a tool's, which usually
// passes on an API's answer. Like a last page, it must report no failure and no further page.
func OnlyPage(job reading.Job, reply contract.Reply) (contract.Value, error) {
	a := &answer{status: http.StatusOK, body: reply.Body.JSON()}
	body, err := a.decode(job.Source)
	if err != nil {
		return contract.Value{}, err
	}
	page, err := job.Page(reply)
	if err != nil {
		return contract.Value{}, err
	}
	c := &chain{job: job, pages: 1, rows: max(rowsIn(body), rowsIn(page.Items))}
	return page.Items, cmp.Or(checkRowsWhole(page.Items, a.body), checkLastPage(body, page.Items, nil),
		c.checkCounts(body, page, nil), checkTotal(page, page.Items.Count()))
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
