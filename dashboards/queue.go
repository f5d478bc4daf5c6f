package dashboards

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
)

// reviewWork is all that waits for a reviewer.
type reviewWork struct {
	readback.ReviewQueue
	readback.ChoiceList
	query    url.Values
	families []string
	// reviewed is the run that was just reviewed, and labelled is set after a label.
	reviewed readback.Run
	labelled bool
}

func (d *Dashboard) queuePage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	work := reviewWork{query: chosen(r.Form, "family", "limit"), labelled: r.Form.Has("labelled")}
	limit, err := wholeNumber(work.query, "limit")
	if err != nil {
		return err
	}
	filter := readback.QueueFilter{Family: work.query.Get("family"), Limit: limit}
	parts, ctx := errgroup.WithContext(r.Context())
	parts.Go(func() (err error) { work.ReviewQueue, err = d.service.ReviewQueue(ctx, by, filter); return err })
	parts.Go(func() (err error) { work.ChoiceList, err = d.service.Unlabelled(ctx, by, filter); return err })
	parts.Go(func() (err error) { work.families, err = d.familyChoices(ctx, filter.Family); return err })
	if id := r.FormValue("reviewed"); id != "" {
		parts.Go(func() (err error) { work.reviewed, err = d.service.Run(ctx, by, id, 0); return err })
	}
	if err := parts.Wait(); err != nil {
		return err
	}
	return d.render(w, r, by, page{Title: "Review", Section: "/review", Assets: []string{"queue.css", "queue.js"}}, queueView(work))
}

func (d *Dashboard) postLabel(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	correct, err := strconv.ParseBool(r.PostFormValue("correct"))
	if err != nil {
		return readback.Problemf(http.StatusUnprocessableEntity, "correct must be true or false")
	}
	label := readback.Label{Run: readback.RunID(r.PostFormValue("run")), Key: r.PostFormValue("key"), Correct: &correct}
	counts, err := d.service.Label(r.Context(), by, []readback.Label{label})
	if err != nil {
		return err
	}
	if counts.KeptWrong > 0 {
		return readback.Problemf(http.StatusConflict, "that choice has been labelled wrong already, and stays so")
	}
	query := chosen(r.Form, "family", "limit")
	query.Set("labelled", "true")
	return seeOther(w, r, withQuery("/review", query))
}

func (w reviewWork) unknowns() (n uint64) {
	for _, p := range w.Unknown {
		n += p.Waiting
	}
	return n
}

// lastReview tells what the newest review of a run that has one did.
func lastReview(run readback.Run) string {
	review := run.Reviews[len(run.Reviews)-1]
	switch {
	case run.Rereading():
		return "is being read again."
	case review.Action == readback.ReviewReread:
		return "was read again. " + run.Finding()
	case review.Action == readback.ReviewOverturn:
		return fmt.Sprintf("was overturned to %s by %s.", run.Receipts[review.Issued-1].Verdict, review.Reviewer())
	}
	return fmt.Sprintf("was confirmed as %s by %s.", run.Receipts[review.Issued-1].Verdict, review.Reviewer())
}

func causeMeaning(cause string) string {
	return cmp.Or(readback.Reason(cause).Meaning(), readback.Doubt(cause).Meaning())
}

func pileSize(p readback.Pile) string {
	if p.AtLeast {
		return fmt.Sprintf("%d or more", p.Waiting)
	}
	return strconv.FormatUint(p.Waiting, 10)
}
