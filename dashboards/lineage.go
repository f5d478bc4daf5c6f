package dashboards

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/lineage/prov"
)

// drawnRuns is how many runs the drawing of a walk down takes at each level. More would not fit it.
const drawnRuns = 6

type walkView struct {
	rpc.LineageRequest
	// Impact is set for a walk down, whose graph is only an illustration.
	Impact  *rpc.Impact
	Graph   graphDrawing
	Problem string
	// Older leads to the start's older runs, if it has any.
	Older string
	// Rereads is what came of the form that was just sent, and Note what it said.
	Rereads *rpc.Rereads
	Note    string
}

func (d *Dashboard) lineagePage(w http.ResponseWriter, r *http.Request, by readback.Token) (err error) {
	v := walkView{LineageRequest: rpc.LineageRequest{ID: strings.TrimSpace(r.FormValue("id")), Direction: prov.Direction(r.FormValue("direction"))}}
	if v.ID == "" {
		v.Direction = cmp.Or(v.Direction, prov.Down)
	}
	v.Direction = cmp.Or(v.Direction, prov.Up)
	if v.Before, err = beforeOf(r); err != nil {
		return err
	}
	return d.showWalk(w, r, by, v, nil)
}

func beforeOf(r *http.Request) (uint64, error) {
	before, err := strconv.ParseUint(cmp.Or(r.FormValue("before"), "0"), 10, 64)
	if err != nil {
		return 0, readback.Problemf(http.StatusBadRequest, "before must be a whole number")
	}
	return before, nil
}

// showWalk keeps the person on the page, whatever was refused.
func (d *Dashboard) showWalk(w http.ResponseWriter, r *http.Request, by readback.Token, v walkView, refusal error) error {
	p := page{Title: "Lineage", Section: "/lineage", Assets: []string{"lineage.css"}}
	if v.ID != "" {
		refusal = cmp.Or(refusal, d.walk(r, by, &v))
	}
	if refusal != nil {
		problem := d.service.Problem(refusal)
		p.Status, v.Problem = problem.Status, problem.Detail
	}
	return d.render(w, r, by, p, lineageBody(v))
}

func (d *Dashboard) walk(r *http.Request, by readback.Token, v *walkView) error {
	request := v.LineageRequest
	if v.Direction == prov.Down {
		impact, err := service.ListAffected.Call(r.Context(), d.service, by, rpc.ImpactRequest{ID: v.ID, Before: v.Before})
		if err != nil {
			return err
		}
		v.Impact, request.Limit, request.Before = &impact, drawnRuns, 0
	}
	g, err := service.GetLineage.Call(r.Context(), d.service, by, request)
	if err != nil {
		return err
	}
	next := g.Next
	if v.Impact != nil {
		next = v.Impact.Next
	}
	if next > 0 {
		v.Older = walkLink(v.ID, v.Direction) + "&before=" + strconv.FormatUint(next, 10)
	}
	v.Graph, err = drawGraph(g)
	return err
}

// rereadAffected may be sent twice: the form has the time of its page, and runs that were read after that are spared.
func (d *Dashboard) rereadAffected(w http.ResponseWriter, r *http.Request, by readback.Token) (err error) {
	request := rpc.RereadRequest{ID: r.PostFormValue("id"), Note: r.PostFormValue("note")}
	if request.Since, err = time.Parse(time.RFC3339Nano, r.PostFormValue("since")); err != nil {
		return readback.Problemf(http.StatusBadRequest, "since must be a time")
	}
	if request.Before, err = beforeOf(r); err != nil {
		return err
	}
	v := walkView{LineageRequest: rpc.LineageRequest{ID: request.ID, Direction: prov.Down}, Note: request.Note}
	rereads, err := service.RereadAffected.Call(r.Context(), d.service, by, service.Body(request))
	if err == nil {
		v.Rereads = &rereads
	}
	return d.showWalk(w, r, by, v, err)
}

var affectedColumns = []string{"id", "opened_at", "verdict", "link", "family", "contract", "key", "agent"}

// affectedCSV says in the file's name if it is known to lack runs. Those that cannot be traced have rows.
func (d *Dashboard) affectedCSV(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	var file *csvFile
	err := d.service.EachAffected(r.Context(), by, r.FormValue("id"), func(impact rpc.Impact) error {
		if file == nil && impact.Complete {
			file = newCSVFile(w, "affected-runs.csv", affectedColumns)
		} else if file == nil {
			file = newCSVFile(w, "affected-runs-incomplete.csv", affectedColumns)
		}
		var rows [][]string
		for _, run := range impact.Runs {
			var verdict string
			if run.Verdict != nil {
				verdict = run.Verdict.String()
			}
			rows = append(rows, []string{
				string(run.ID), run.OpenedAt.UTC().Format(time.RFC3339), verdict, string(run.Link),
				csvrows.AsText(run.Family), csvrows.AsText(run.Contract), csvrows.AsText(run.Key), csvrows.AsText(run.Agent),
			})
		}
		return file.add(rows)
	})
	if err != nil && file != nil {
		file.abort()
	}
	return err
}

func affectedCSVLink(id string) string { return "/lineage.csv?" + url.Values{"id": {id}}.Encode() }

func registrationLink(d rpc.AffectedDecision) string {
	return registrationURL(d.Family, d.Registration)
}

func impactHeadline(impact *rpc.Impact) string {
	switch {
	case impact.Total == 0 && impact.Complete:
		return "No run rests on it"
	case impact.Total == 0:
		return "No run is known to rest on it"
	case impact.Complete:
		return say.CountOf(impact.Total, "run rests", "runs rest") + " on it"
	}
	return fmt.Sprintf("At least %s on it", say.CountOf(impact.Total, "run rests", "runs rest"))
}

var linkWords = map[rpc.Link]string{
	rpc.LinkObserved: "observed", rpc.LinkAsserted: "asserted", rpc.LinkUntraced: "cannot be traced",
}

// affectedName stands in for a key that is withheld.
func affectedName(run rpc.AffectedRun) string {
	switch {
	case run.Erased:
		return fmt.Sprintf("erased run %.8s", run.ID)
	case run.Sensitive:
		return fmt.Sprintf("sensitive run %.8s", run.ID)
	}
	return say.Clip(run.Key, previewCell)
}
