package dashboards

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
)

// rereadWait lets the page that follows show the new verdict of most re-reads.
const rereadWait = "3s"

// An attempt is a review or a label that has just been sent. The page that follows shows what came of it, beside its run.
type attempt struct {
	run string
	// choice is the key of the choice that a label was for, and empty for a review.
	choice string
	// A refused attempt keeps its note, so that it can be sent again.
	refusal *readback.Problem
	note    string
}

// status is that of the page which shows the attempt.
func (a attempt) status() int {
	if a.refusal == nil {
		return http.StatusOK
	}
	return a.refusal.Status
}

func (a attempt) refusalText() string {
	if a.refusal.Temporary() {
		return "It is not known whether this was kept, and sending it again is safe. " + say.Sentence(a.refusal.Detail)
	}
	return "This was not kept. " + say.Sentence(a.refusal.Detail)
}

// reviewTarget is the receipt that a review form judges.
type reviewTarget struct {
	rpc.QueuedRun
	// queue is the query of the review queue, for a form that stands in it and leads back to it.
	queue url.Values
	last  attempt
}

func (t reviewTarget) action() string {
	path := "/runs/" + string(t.ID) + "/review"
	if t.queue != nil {
		return path + "?from=queue&" + t.queue.Encode()
	}
	return path + "#review"
}

// obstacle says why no action at all can be taken, and is empty if one can.
func (t reviewTarget) obstacle() string {
	if o := t.Obstacles; o.Confirm != "" && o.Overturn != "" && o.Reread != "" {
		return say.Sentence(o.Confirm)
	}
	return ""
}

func (t reviewTarget) overturnsTo() readback.Verdict {
	if t.Verdict == readback.Verified {
		return readback.Refuted
	}
	return readback.Unknown
}

func postedNote(r *http.Request) string {
	return strings.ReplaceAll(r.PostFormValue("note"), "\r\n", "\n")
}

func (d *Dashboard) postReview(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	id, inQueue := r.PathValue("id"), r.FormValue("from") == "queue"
	run, err := service.ReviewRun.Call(r.Context(), d.service, by, service.ReviewInput{ID: id, Waiting: service.Waiting{Wait: rereadWait}, JSON: service.Body(rpc.ReviewRequest{
		Action: readback.ReviewAction(r.PostFormValue("action")), Receipt: r.PostFormValue("receipt"), Note: postedNote(r),
	})})
	if err != nil {
		show := d.showRun
		if inQueue {
			show = d.showQueue
		}
		return show(w, r, by, attempt{run: id, refusal: d.service.Problem(err), note: postedNote(r)})
	}
	if inQueue {
		query := chosen(r.Form, queueFields...)
		query.Set("reviewed", string(run.ID))
		return seeOther(w, r, withQuery("/review", query))
	}
	return seeOther(w, r, "/runs/"+string(run.ID))
}

var errSessionEnded = readback.Problemf(http.StatusUnauthorized, "your session has ended")

// chosen keeps those of the named fields that have a value.
func chosen(form url.Values, names ...string) url.Values {
	kept := url.Values{}
	for _, name := range names {
		if value := form.Get(name); value != "" {
			kept.Set(name, value)
		}
	}
	return kept
}

func withQuery(path string, query url.Values) string {
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
