package dashboards

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
)

// queueFields are the names in the address of the queue. They are those of the API.
var queueFields = []string{"family", "limit", "before"}

// sampleGrowth is how many more runs "Show more" draws for a sample.
const sampleGrowth = 20

// reviewWork is all that waits for a reviewer.
type reviewWork struct {
	rpc.ReviewQueue
	rpc.ChoiceList
	by       readback.Token
	filter   rpc.QueueFilter
	query    url.Values
	families []string
	// last is what was just sent. Its run, lastRun, leads the page and is left out of the list that it was in.
	last       attempt
	lastRun    readback.Run
	lastQueued rpc.QueuedRun
}

func (d *Dashboard) queuePage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	return d.showQueue(w, r, by, attempt{run: r.FormValue("reviewed"), choice: r.FormValue("choice")})
}

func (d *Dashboard) showQueue(w http.ResponseWriter, r *http.Request, by readback.Token, last attempt) (err error) {
	work := reviewWork{by: by, query: chosen(r.Form, queueFields...), last: last}
	if work.filter, err = queueFilterOf(work.query); err != nil {
		return err
	}
	parts, ctx := errgroup.WithContext(r.Context())
	parts.Go(func() (err error) {
		work.ReviewQueue, err = service.GetReviewQueue.Call(ctx, d.service, by, work.filter)
		return err
	})
	parts.Go(func() (err error) {
		work.ChoiceList, err = service.ListUnlabelled.Call(ctx, d.service, by, work.filter)
		return err
	})
	parts.Go(func() (err error) { work.families, err = d.familyChoices(ctx, by, work.filter.Family); return err })
	if last.run != "" {
		parts.Go(func() (err error) {
			work.lastRun, work.lastQueued, err = d.service.RunUnderReview(ctx, by, last.run)
			return err
		})
	}
	if err := parts.Wait(); err != nil {
		return err
	}
	p := page{Title: "Review", Section: "/review", Status: last.status(), Assets: []string{"review.css", "queue.css", "review.js", "queue.js"}}
	return d.render(w, r, by, p, queueView(work))
}

func queueFilterOf(query url.Values) (rpc.QueueFilter, error) {
	limit, badLimit := wholeNumber(query, "limit")
	before, badBefore := wholeNumber(query, "before")
	filter, err := ingest.QueueFilter(rpc.QueueFilter{Family: query.Get("family"), Limit: limit, Before: uint64(before)})
	return filter, cmp.Or(badLimit, badBefore, err)
}

func (d *Dashboard) postLabel(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	correct, err := strconv.ParseBool(r.PostFormValue("correct"))
	if err != nil {
		return readback.Problemf(http.StatusUnprocessableEntity, "correct must be true or false")
	}
	last := attempt{run: r.PostFormValue("run"), choice: r.PostFormValue("key")}
	counts, err := service.Label.Call(r.Context(), d.service, by, service.Body(rpc.LabelList{Labels: []rpc.Label{{Run: readback.RunID(last.run), Key: last.choice, Correct: &correct}}}))
	if counts.KeptWrong > 0 {
		err = readback.Problemf(http.StatusConflict, "that choice has been labelled wrong already, and stays so")
	}
	if err != nil {
		last.refusal = d.service.Problem(err)
		return d.showQueue(w, r, by, last)
	}
	query := chosen(r.Form, queueFields...)
	query.Set("reviewed", last.run)
	query.Set("choice", last.choice)
	return seeOther(w, r, withQuery("/review", query))
}

func (w reviewWork) unknowns() (n uint64) {
	for _, p := range w.Unknown {
		n += p.Waiting
	}
	return n
}

func (w reviewWork) justReviewed(id readback.RunID) bool {
	return id == w.lastRun.ID && w.last.choice == ""
}
func (w reviewWork) justLabelled(id readback.RunID) bool {
	return id == w.lastRun.ID && w.last.choice != ""
}

// with is the address of this queue with a field set.
func (w reviewWork) with(name, value string) string {
	query := maps.Clone(w.query)
	query.Set(name, value)
	return withQuery("/review", query)
}

// older leads to the rest of a pile that lists its newest runs, and is empty if there is none.
func (w reviewWork) older(p rpc.Pile) string {
	if p.Next == 0 {
		return ""
	}
	return w.with("before", strconv.FormatUint(p.Next, 10))
}

// larger leads to a larger sample, and is empty if there is no more to draw or no room for it.
func (w reviewWork) larger(more bool) string {
	if !more || w.filter.Limit == ingest.MaxQueueLimit {
		return ""
	}
	return w.with("limit", strconv.Itoa(min(w.filter.Limit+sampleGrowth, ingest.MaxQueueLimit)))
}

// lastReview tells what the newest review of a run that has one did.
func lastReview(run readback.Run) string {
	review := run.Reviews[len(run.Reviews)-1]
	switch {
	case run.Rereading():
		return "is being read again."
	case review.Action == readback.ReviewReread:
		return "was read again. " + say.Finding(&run)
	case review.Action == readback.ReviewOverturn:
		return fmt.Sprintf("was overturned to %s by %s.", run.Receipts[review.Issued-1].Verdict, say.Reviewer(review))
	}
	return fmt.Sprintf("was confirmed as %s by %s.", run.Receipts[review.Issued-1].Verdict, say.Reviewer(review))
}

func causeMeaning(cause string) string {
	return cmp.Or(say.Meaning(readback.Cause(cause)), say.Meaning(readback.Reason(cause)), say.Meaning(readback.Doubt(cause)))
}

func pileSize(p rpc.Pile) string {
	if p.AtLeast {
		return fmt.Sprintf("%d or more", p.Waiting)
	}
	return strconv.FormatUint(p.Waiting, 10)
}
