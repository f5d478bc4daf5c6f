package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// chain is the reading of one job's pages, in order.
type chain struct {
	*Rung
	job reading.Job
	// home is the first page's URL. No request leaves its origin.
	home  *url.URL
	pages int
	// rows is how many rows those pages held.
	rows int
	list list
	// proof is what those pages hold against the list being whole.
	proof expr.Proof
	// renewed is set once a 401 has been met with a new token.
	renewed bool
}

func (c *chain) read(ctx context.Context, request contract.Request) (expr.Value, error) {
	for {
		c.pages++
		value, next, err := c.readPage(ctx, request)
		if cause, ok := errors.AsType[*contract.Unresolved](err); ok && c.pages > 1 {
			err = reading.Unresolvedf(cause.Reason, "page %d: %s", c.pages, cause.Detail)
		}
		if err != nil || next == nil {
			return value, err
		}
		request = *next
	}
}

// readPage gives either the request for the next page or, after the last, the whole value.
func (c *chain) readPage(ctx context.Context, request contract.Request) (whole expr.Value, next *contract.Request, err error) {
	answer, err := c.fetchFresh(ctx, request)
	if err != nil {
		return whole, nil, err
	}
	if c.isAbsence(answer) {
		return whole, nil, errors.Join(answer.checkAbsence(), c.job.Meter.Page(len(answer.body)))
	}
	if err := answer.checkStatus(); err != nil {
		c.heed(answer, err)
		return whole, nil, err
	}
	if err := c.job.Meter.Page(len(answer.body)); err != nil {
		return whole, nil, err
	}
	body, err := answer.decode(c.job.Source)
	if err != nil {
		c.heed(answer, err)
		return whole, nil, err
	}
	reply := contract.Reply{Body: body, Header: answer.header, Now: answer.at, Request: request.URL.RequestURI() + " " + string(request.Body)}
	page, err := c.take(reply, answer.body)
	if err != nil {
		return whole, nil, err
	}
	if next, err = c.following(request, answer, page); err != nil {
		return whole, nil, err
	}
	if next == nil {
		if err := c.end(reply, page); err != nil {
			return whole, nil, err
		}
		if c.pages == 1 {
			return page.Items, nil, checkTotal(page, page.Items.Count())
		}
	}
	if err := c.list.add(c.job.Source, request, answer.body, page); err != nil {
		return whole, nil, err
	}
	if next == nil {
		whole, err = c.list.whole(c.rows)
		return whole, nil, err
	}
	return whole, next, c.list.checkUnread(*next)
}

// take gives what the contract makes of a page. text is the reply's body as it was sent.
func (c *chain) take(reply contract.Reply, text []byte) (contract.Page, error) {
	reply.Later, reply.EarlierRows = c.pages > 1, c.rows
	page, err := c.job.Page(reply)
	if err != nil {
		return page, err
	}
	if page.Items.IsList() {
		c.rows += page.Rows
	} else {
		c.rows += rowsIn(reply.Body)
	}
	c.proof = c.proof.And(page.Holes).And(page.Inner)
	return page, checkRowsWhole(page.Items, text)
}

// end notes how the list is known to be whole, after its last page. It fails if the list is known to be cut.
func (c *chain) end(reply contract.Reply, page contract.Page) error {
	if err := cmp.Or(checkLastPage(reply.Body, page.Items, reply.Header), c.checkCounts(reply.Body, page, reply.Header)); err != nil {
		return err
	}
	switch proof := c.proof.And(page.Proof); {
	case proof.Cut && page.Items.IsList():
		return reading.Unresolvedf(readback.ReasonIncomplete, "%s", proof.Advice)
	case proof.Basis == readback.BasisUnproven && page.Tentative:
		return reading.Unresolvedf(readback.ReasonUnproven, "further rows could change what items gives: %s", proof.Advice)
	case proof.Basis == readback.BasisUnproven:
		c.job.Meter.Unproven(proof.Advice)
	default:
		c.job.Meter.Whole(proof.Basis)
	}
	return nil
}

// following gives the request for the next page: by the contract's next, or else by a Link header.
func (c *chain) following(request contract.Request, answer *answer, page contract.Page) (*contract.Request, error) {
	if !page.Cursor.IsNull() {
		next, err := c.job.Read.Request(c.job.Secrets, page.Cursor)
		return &next, err
	}
	link := page.NextURL
	if link == "" {
		var err error
		if link, err = nextLink(answer.header); link == "" {
			return nil, err
		}
	}
	target, err := answer.request.URL.Parse(link)
	if err != nil {
		return nil, reading.Unresolvedf(readback.ReasonIncomplete, "the link to the next page is not a URL: %s", link)
	}
	if !sameOrigin(target, c.home) {
		return nil, reading.Unresolvedf(readback.ReasonIncomplete,
			"the next page is on another origin, where the source's credentials may not go; page with next.param instead of %s", withoutQuery(target))
	}
	request.URL = c.withCredentials(target)
	return &request, nil
}
