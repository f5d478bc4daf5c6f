package httpapi

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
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
	// renewed is set once a 401 has been met with a new token.
	renewed bool
}

func (c *chain) read(ctx context.Context, request contract.Request) (contract.Value, error) {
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
func (c *chain) readPage(ctx context.Context, request contract.Request) (whole contract.Value, next *contract.Request, err error) {
	answer, err := c.fetch(ctx, request)
	if err != nil {
		return whole, nil, err
	}
	// On a later page the same status means that the list broke off.
	absent := c.pages == 1 && slices.Contains(c.job.Source.HTTP.AbsentOn, answer.status) && !answer.throttled() && !answer.asksToSignIn()
	if !absent {
		if err := answer.checkStatus(); err != nil {
			c.heed(answer, err)
			return whole, nil, err
		}
	}
	if err := errors.Join(answer.checkAge(), c.job.Meter.Page(len(answer.body))); err != nil || absent {
		return whole, nil, err
	}
	body, err := answer.decode(c.job.Source)
	if err != nil {
		c.heed(answer, err)
		return whole, nil, err
	}
	page, err := c.job.Page(contract.Reply{Body: body, Header: answer.header, Now: answer.at})
	if err != nil {
		return whole, nil, err
	}
	if err := checkRowsWhole(page.Items, answer.body); err != nil {
		return whole, nil, err
	}
	if next, err = c.following(request, answer, page); err != nil {
		return whole, nil, err
	}
	c.rows += max(rowsIn(body), rowsIn(page.Items))
	if next == nil {
		if err := checkLastPage(body, page.Items, answer.header); err != nil {
			return whole, nil, err
		}
		if err := c.checkCounts(body, page, answer.header); err != nil {
			return whole, nil, err
		}
		if c.pages == 1 {
			return page.Items, nil, checkTotal(page, page.Items.Count())
		}
	}
	if err := c.list.add(request, answer.body, page); err != nil {
		return whole, nil, err
	}
	if next == nil {
		whole, err = c.list.whole()
		return whole, nil, err
	}
	return whole, next, c.list.checkUnread(*next)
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
	target, err := answer.url.Parse(link)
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
