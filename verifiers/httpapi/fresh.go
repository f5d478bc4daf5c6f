package httpapi

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/replies"
)

// fetchFresh gives an answer that shows the present state. One that cannot be evidence is left to the caller to explain.
func (c *chain) fetchFresh(ctx context.Context, request contract.Request) (*answer, error) {
	first, err := c.fetch(ctx, request)
	if err != nil || !c.isEvidence(first) {
		return first, err
	}
	step, how := replies.AssessFreshness(first.Answer, c.job.Source.MaxAge)
	// A cache keeps the answer to a POST only if it is told to, and then the answer says so.
	if step == replies.Accept || step == replies.Try && first.request.Method != http.MethodGet {
		c.job.Meter.Fresh(how)
		return first, nil
	}
	again := first.request
	again.URL = replies.Uncached(again.URL)
	second, err := c.fetch(ctx, again)
	if err == nil && step == replies.Try && second.Status/100 == 4 && !second.Throttled() && !c.isEvidence(second) {
		again.URL = replies.Padded(first.request.URL)
		second, err = c.fetch(ctx, again)
	}
	switch {
	case err != nil:
		return nil, err
	case second.Status == http.StatusOK || second.Status == first.Status:
		c.job.Meter.Fresh(readback.FreshAskedAgain)
		return second, replies.ConfirmFresh(first.Answer, second.Answer)
	case second.Throttled() || second.Status >= http.StatusInternalServerError:
		return second, nil
	case step == replies.Try && !c.isEvidence(second):
		c.job.Meter.Fresh(how)
		return first, nil
	}
	// Also where only the new address finds nothing, as the source may take the parameter for part of a name.
	return nil, replies.StillCached(second.Status)
}

func (c *chain) isEvidence(a *answer) bool { return a.Status == http.StatusOK || c.isAbsence(a) }
