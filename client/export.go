package client

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"strconv"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// ExportPageSize is the most runs on the first page of [API.Export].
const ExportPageSize = 200

const (
	// laterPageSize is the most that a server gives. It gives fewer if the runs are large.
	laterPageSize = 1000
	// pagesAhead are asked for while one is in hand.
	pagesAhead = 2
)

// Export gives every run that the query matches, a page at a time, newest first. An error ends it.
// To go on after one, set the query's "before" to the Next of the last page.
// If a run's graph is cut, the error comes after all the pages.
func (a API) Export(ctx context.Context, query url.Values) iter.Seq2[rpc.ExportPage, error] {
	return func(yield func(rpc.ExportPage, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var runs int
		var cut []readback.RunID
		for asked := []*askedPage{a.askPage(ctx, query, 0, ExportPageSize)}; len(asked) > 0; {
			first := asked[0]
			if <-first.done; first.err == nil {
				asked = a.askAhead(ctx, query, first, asked[1:])
			}
			if !yield(first.page, first.err) || first.err != nil {
				return
			}
			runs, cut = runs+first.page.Runs, append(cut, first.page.Cut...)
		}
		if len(cut) > 0 {
			yield(rpc.ExportPage{}, fmt.Errorf("all %d runs were written, but the graphs of %d are too large to be whole, first that of %s; readback:cut marks where", runs, len(cut), cut[0]))
		}
	}
}

// An askedPage has its page or its error once done is closed.
type askedPage struct {
	before uint64
	cancel context.CancelFunc
	done   chan struct{}
	page   rpc.ExportPage
	err    error
}

// askPage leaves the query's own "before" if before is 0.
func (a API) askPage(ctx context.Context, query url.Values, before uint64, limit int) *askedPage {
	own := url.Values{}
	maps.Copy(own, query)
	if own.Set("limit", strconv.Itoa(limit)); before > 0 {
		own.Set("before", strconv.FormatUint(before, 10))
	}
	p := &askedPage{before: before, done: make(chan struct{})}
	ctx, p.cancel = context.WithCancel(ctx)
	go func() {
		defer close(p.done)
		defer p.cancel()
		p.page, p.err = Get[rpc.ExportPage](ctx, a, "/v1/export?"+own.Encode())
	}()
	return p
}

// askAhead gives the pages to wait for after one that has come. The first begins where that one ends.
// While pages hold every run, the beginnings of further ones can be guessed, so the server works on several at once.
func (a API) askAhead(ctx context.Context, query url.Values, came *askedPage, asked []*askedPage) []*askedPage {
	next := came.page.Next
	if len(asked) == 0 || asked[0].before != next {
		for _, wrong := range asked {
			wrong.cancel()
		}
		if next == 0 {
			return nil
		}
		asked = []*askedPage{a.askPage(ctx, query, next, laterPageSize)}
	}
	for came.before == next+laterPageSize && came.page.Runs == laterPageSize && len(asked) < pagesAhead {
		last := asked[len(asked)-1].before
		if last <= laterPageSize {
			break
		}
		asked = append(asked, a.askPage(ctx, query, last-laterPageSize, laterPageSize))
	}
	return asked
}
