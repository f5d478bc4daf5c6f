package httpapi

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// chain is the reading of one job's pages, in order.
type chain struct {
	*reader
	*source
	job reading.Job
	// home is the first page's URL. No request leaves its origin.
	home  *url.URL
	pages int
	list  replies.Pages
	// asked has the request for each page that led on.
	asked []string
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
		return whole, nil, errors.Join(answer.CheckAbsence(answer.request.URL.Path), c.job.Meter.Page(len(answer.Body)))
	}
	if err := answer.CheckStatus(); err != nil {
		c.heed(answer, err)
		return whole, nil, err
	}
	body, err := c.decode(answer)
	if err != nil {
		c.heed(answer, err)
		return whole, nil, err
	}
	reply := contract.Reply{Body: body, Header: answer.Header, Now: answer.at, Request: sent(request)}
	page, err := c.list.Take(reply, answer.Body)
	if err != nil {
		return whole, nil, err
	}
	if next, err = c.following(request, answer, page); err != nil {
		return whole, nil, err
	} else if next == nil {
		whole, err = c.list.End(reply, answer.Body, page)
		return whole, nil, err
	}
	if err := c.list.Add(answer.Body, page); err != nil {
		return whole, nil, err
	}
	if c.asked = append(c.asked, reply.Request); slices.Contains(c.asked, sent(*next)) {
		return whole, nil, replies.ErrLoop
	}
	return whole, next, nil
}

func sent(r contract.Request) string { return r.URL.RequestURI() + " " + string(r.Body) }

// following gives the request for the next page: by the contract's next, or else by a Link header.
func (c *chain) following(request contract.Request, answer *answer, page contract.Page) (*contract.Request, error) {
	if !page.Cursor.IsNull() {
		next, err := c.job.Read.Request(c.job.Secrets, page.Cursor)
		return &next, err
	}
	link := page.NextURL
	if link == "" {
		var err error
		if link, err = nextLink(answer.Header); link == "" {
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

// isAbsence reports whether the status is one of absent_on. On a later page the same status means that the list broke off.
func (c *chain) isAbsence(a *answer) bool {
	return c.pages == 1 && slices.Contains(c.absentOn, a.Status) && !a.Throttled() && !a.AsksToSignIn()
}

// heed notes when an answer that could not be used wants the next request. Throttling
// holds for other runs too, also where only the body tells of it.
func (c *chain) heed(a *answer, err error) {
	at := reading.RetryAt(a.Header, a.Throttled(), a.at)
	c.job.Meter.RetryAt(at)
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok && cause.Reason == readback.ReasonThrottled {
		c.job.Network.Pause(a.request.URL, at)
	}
}
