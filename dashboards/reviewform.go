package dashboards

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/readback/readback"
)

// rereadWait lets the page that follows show the new verdict of most re-reads.
const rereadWait = 3 * time.Second

// reviewTarget is the receipt that a review form judges.
type reviewTarget struct {
	run     readback.RunID
	receipt string
	verdict readback.Verdict
	// queue is the query of the review queue, for a form that stands in it and leads back to it.
	queue url.Values
}

func (t reviewTarget) action() string {
	path := "/runs/" + string(t.run) + "/review"
	if t.queue != nil {
		path += "?from=queue&" + t.queue.Encode()
	}
	return path
}

func (d *Dashboard) postReview(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	run, err := d.service.Review(r.Context(), by, r.PathValue("id"), readback.ReviewRequest{
		Action:  readback.ReviewAction(r.PostFormValue("action")),
		Receipt: r.PostFormValue("receipt"),
		Note:    strings.ReplaceAll(r.PostFormValue("note"), "\r\n", "\n"),
	}, rereadWait)
	if err != nil {
		return err
	}
	if r.FormValue("from") != "queue" {
		return seeOther(w, r, "/runs/"+string(run.ID))
	}
	query := chosen(r.Form, "family", "limit")
	query.Set("reviewed", string(run.ID))
	return seeOther(w, r, withQuery("/review", query))
}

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
