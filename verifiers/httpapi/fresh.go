package httpapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/replies"
)

// fetchFresh gives an answer that shows the present state.
func (c *chain) fetchFresh(ctx context.Context, request contract.Request) (*answer, error) {
	first, err := c.fetch(ctx, request)
	if err != nil {
		return nil, err
	}
	return replies.PastCaches(c.job, first, first.request.Method, first.request.URL, c.isEvidence, func(address *url.URL) (*answer, error) {
		again := first.request
		again.URL = address
		return c.fetch(ctx, again)
	})
}

func (c *chain) isEvidence(a *answer) bool { return a.Status == http.StatusOK || c.isAbsence(a) }
