package httpapi

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/fresh"
)

// fetchFresh gives an answer that shows the present state. One that cannot be evidence is left to the caller to explain.
func (c *chain) fetchFresh(ctx context.Context, request contract.Request) (*answer, error) {
	first, err := c.fetch(ctx, request)
	if err != nil || !c.isEvidence(first) {
		return first, err
	}
	step, how := fresh.Assess(first.reply(), c.job.Source.MaxAge)
	// A cache keeps the answer to a POST only if it is told to, and then the answer says so.
	if step == fresh.Accept || step == fresh.Try && first.request.Method != http.MethodGet {
		c.job.Meter.Fresh(how)
		return first, nil
	}
	again := first.request
	again.URL = fresh.Address(again.URL)
	second, err := c.fetch(ctx, again)
	if err == nil && step == fresh.Try && second.status/100 == 4 && !second.throttled() && !c.isEvidence(second) {
		again.URL = fresh.Padded(first.request.URL)
		second, err = c.fetch(ctx, again)
	}
	switch {
	case err != nil:
		return nil, err
	case second.status == http.StatusOK || second.status == first.status:
		c.job.Meter.Fresh(readback.FreshAskedAgain)
		return second, fresh.Confirm(first.reply(), second.reply())
	case second.throttled() || second.status >= http.StatusInternalServerError:
		return second, nil
	case step == fresh.Try && !c.isEvidence(second):
		c.job.Meter.Fresh(how)
		return first, nil
	}
	// Also where only the new address finds nothing, as the source may take the parameter for part of a name.
	return nil, fresh.Refused(second.status)
}

func (c *chain) isEvidence(a *answer) bool { return a.status == http.StatusOK || c.isAbsence(a) }

func (a *answer) reply() fresh.Reply { return fresh.Reply{Header: a.header, Took: a.took} }
