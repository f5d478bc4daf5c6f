package dashboards

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/a-h/templ"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/present/code"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/authority"
)

// Evidence that is stored apart from its run is fetched for a preview only within these limits.
const (
	fetchedItems   = 500
	fetchedSources = 6
)

// runView is all that the run page shows. A part that could not be had says why, and the rest stands.
type runView struct {
	readback.Run
	Review reviewTarget
	// Content is set when the person may see more than the outline.
	Content  bool
	Readings []sourceReading
	Earlier  []earlierReading
	Work     code.Work
	Usage    rpc.Usage
	Spans    waterfall
	Graph    graphDrawing
	Chain    []chainLink

	SpansProblem, GraphProblem, ChainProblem string
}

// A sourceReading is one source, as it was read at opening and for the verdict. Either may be nil.
type sourceReading struct{ Before, After *shownEvidence }

type shownEvidence struct {
	readback.Evidence
	AtOpening bool
	// Preview is nil for a value that is withheld, unread or too large.
	Preview *valuePreview
	Problem string
	run     readback.RunID
	// receipt numbers one that rests on this evidence, and is 0 before the first.
	receipt int
}

func (d *Dashboard) runPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	return d.showRun(w, r, by, attempt{})
}

func (d *Dashboard) showRun(w http.ResponseWriter, r *http.Request, by readback.Token, last attempt) error {
	ctx := r.Context()
	run, queued, err := d.service.RunUnderReview(ctx, by, r.PathValue("id"))
	if err != nil {
		return err
	}
	v, id := &runView{Run: run, Review: reviewTarget{QueuedRun: queued, last: last}, Content: authority.SeesContent(by, &run)}, string(run.ID)
	var parts sync.WaitGroup
	parts.Go(func() { v.Readings = d.readings(ctx, by, v, new(0)) })
	parts.Go(func() { v.Work = d.work(ctx, by, v) })
	parts.Go(func() { v.Earlier = d.earlierReadings(ctx, by, v) })
	parts.Go(func() {
		trace, err := service.GetRunSpans.Call(ctx, d.service, by, service.ByID{ID: id})
		v.Usage, v.Spans, v.SpansProblem = trace.Usage, drawWaterfall(&run, trace.Spans), d.partProblem(err)
	})
	parts.Go(func() {
		g, err := service.GetRunGraph.Call(ctx, d.service, by, service.ByID{ID: id})
		if err == nil {
			v.Graph, err = drawGraph(g)
		}
		v.GraphProblem = d.partProblem(err)
	})
	if len(run.Receipts) > 0 {
		material, err := d.service.Chain(ctx, by, &run, checkedReceipts)
		v.Chain, v.ChainProblem = checkChain(&run, material), d.partProblem(err)
	}
	parts.Wait()
	p := page{Title: "Run " + cmp.Or(run.Key, id), Section: "/runs", Status: last.status(), Assets: []string{"run.css", "review.css", "lineage.css", "run.js", "review.js"}}
	return d.render(w, r, by, p, runBody(v))
}

func (d *Dashboard) partProblem(err error) string {
	if err == nil {
		return ""
	}
	return say.Sentence(d.service.Problem(err).Detail)
}

// readings shows the sources behind the view's newest receipt, and counts in fetched those that it had to fetch.
func (d *Dashboard) readings(ctx context.Context, by readback.Token, v *runView, fetched *int) (readings []sourceReading) {
	run := &v.Run
	show := func(e readback.Evidence, atOpening bool) *shownEvidence {
		s := &shownEvidence{Evidence: e, AtOpening: atOpening, run: run.ID, receipt: len(run.Receipts)}
		if v.Content && e.Resolved && e.Value == nil && e.Items <= fetchedItems && *fetched < fetchedSources {
			*fetched++
			// The receipt is named, so that a re-read which ends meanwhile cannot put its values under this verdict.
			value, err := service.GetEvidence.Call(ctx, d.service, by, service.EvidenceInput{ID: string(run.ID), Source: e.Name, Reading: service.Reading{Before: atOpening, Receipt: s.receipt}})
			s.Value, s.Problem = value, d.partProblem(err)
		}
		return s
	}
	for _, e := range run.Sources {
		readings = append(readings, sourceReading{After: show(e, false)})
	}
	for _, e := range run.Before {
		i := slices.IndexFunc(run.Sources, func(after readback.Evidence) bool { return after.Name == e.Name })
		if i < 0 {
			i, readings = len(readings), append(readings, sourceReading{})
		}
		readings[i].Before = show(e, true)
	}
	for _, r := range readings {
		r.Before.preview(r.After)
		r.After.preview(r.Before)
	}
	return readings
}

func (e *shownEvidence) value() []byte {
	if e == nil || !e.Resolved {
		return nil
	}
	return e.Value
}

func (e *shownEvidence) preview(other *shownEvidence) {
	if value := e.value(); value != nil {
		e.Preview = new(previewValue(value, other.value()))
	}
}

// link leads to the evidence itself, or to one of its attachments.
func (e *shownEvidence) link(attachment ...string) string {
	path := "/runs/" + string(e.run) + "/evidence/" + url.PathEscape(e.Name)
	for _, name := range attachment {
		path += "/" + url.PathEscape(name)
	}
	if e.AtOpening {
		return path + "?before=true"
	}
	return path + "?n=" + strconv.Itoa(e.receipt)
}

func (e *shownEvidence) when() string {
	if e.AtOpening {
		return "at opening"
	}
	return "read back"
}

// reads lists every read, those for the verdict first.
func (v *runView) reads() (reads []*shownEvidence) {
	for _, r := range v.Readings {
		reads = append(reads, r.After)
	}
	for _, r := range v.Readings {
		reads = append(reads, r.Before)
	}
	return slices.DeleteFunc(reads, func(e *shownEvidence) bool { return e == nil })
}

// withoutReadDetails keeps the source and the reason of a failed read. Its detail is shown once, with the evidence.
func (v *runView) withoutReadDetails(text string) string {
	for _, e := range slices.Concat(v.Sources, v.Before) {
		if !e.Resolved && e.Detail != "" {
			reason := "(" + string(e.Reason) + ")"
			text = strings.Replace(text, reason+": "+strings.TrimSuffix(e.Detail, "."), reason, 1)
		}
	}
	return text
}

// spansShowing counts the drawn spans that had the effect, which the run itself records only once.
func (v *runView) spansShowing(effect string) (n int) {
	for _, row := range v.Spans.Rows {
		if slices.Contains(row.Effects(), effect) {
			n++
		}
	}
	return n
}

func (v *runView) link(more string) string { return "/runs/" + string(v.ID) + more }

func (v *runView) tone() ui.Tone {
	if v.Verdict == nil {
		return ui.Neutral
	}
	return ui.VerdictTone(*v.Verdict)
}

// worstChecksFirst keeps the contract's order among checks that ended alike.
func worstChecksFirst(checks []readback.Check) []readback.Check {
	rank := map[readback.Result]int{readback.Fail: 0, readback.Undecided: 1, readback.Pass: 2}
	return slices.SortedStableFunc(slices.Values(checks), func(a, b readback.Check) int { return rank[a.Result] - rank[b.Result] })
}

func countingText(c readback.Counting) string {
	text := say.Counting(c)
	return strings.ToUpper(text[:1]) + text[1:]
}

func effectBadge(e readback.JournalEntry) templ.Component {
	switch {
	case e.Granted():
		return ui.Badge(ui.Good, "allowed")
	case e.Reported():
		return ui.Badge(ui.Bad, "done with no grant")
	}
	return ui.Badge(ui.Warn, "denied")
}

func isPicture(a readback.Attachment) bool {
	return a.MediaType == "image/png" || a.MediaType == "image/jpeg"
}

func readingOf(r *http.Request) (service.Reading, error) {
	n, err := wholeNumber(r.Form, "n")
	return service.Reading{Before: r.FormValue("before") == "true", Receipt: n}, err
}

func (d *Dashboard) runEvidence(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	which, err := readingOf(r)
	if err != nil {
		return err
	}
	value, err := service.GetEvidence.Call(r.Context(), d.service, by, service.EvidenceInput{ID: r.PathValue("id"), Source: r.PathValue("source"), Reading: which})
	if err != nil {
		return err
	}
	return sendRunFile(w, r.PathValue("source")+".json", value)
}

// runAttachment shows a picture as a picture. Whatever else a page left behind can only be saved.
func (d *Dashboard) runAttachment(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	which, err := readingOf(r)
	if err != nil {
		return err
	}
	a, err := service.GetAttachment.Call(r.Context(), d.service, by, service.AttachmentInput{ID: r.PathValue("id"), Source: r.PathValue("source"), Name: r.PathValue("name"), Reading: which})
	if err != nil {
		return err
	}
	if !isPicture(a) {
		return sendRunFile(w, a.Name, a.Data)
	}
	w.Header().Set("Content-Type", a.MediaType)
	_, _ = w.Write(a.Data) // fails only when the reader has left
	return nil
}

func (d *Dashboard) runPack(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	file, err := service.GetPack.Call(r.Context(), d.service, by, service.PackInput{ID: r.PathValue("id")})
	if err != nil {
		return err
	}
	return sendRunFile(w, r.PathValue("id")+".zip", file)
}

func (d *Dashboard) runReceipt(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	n, err := strconv.Atoi(r.PathValue("n"))
	if err != nil {
		return noSuchPage(w, r, by)
	}
	bundle, err := service.GetReceipt.Call(r.Context(), d.service, by, service.ReceiptInput{ID: r.PathValue("id"), N: n})
	if err != nil {
		return err
	}
	return sendRunFile(w, receiptFile(r.PathValue("id"), n), bundle)
}

func receiptFile(id string, n int) string { return fmt.Sprintf("%s.%d.sigstore.json", id, n) }

func (d *Dashboard) publicKey(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	key, err := service.GetPublicKey.Call(r.Context(), d.service, by, service.KeyInput{ID: r.FormValue("id")})
	if err != nil {
		return err
	}
	return sendRunFile(w, keyFile, key)
}

func sendRunFile(w http.ResponseWriter, name string, data []byte) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = w.Write(data) // fails only when the reader has left
	return nil
}
