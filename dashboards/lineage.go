package dashboards

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/readback/readback"
)

// walkedRuns is how many runs a page of a walk takes at each level. More would not fit its drawing.
const walkedRuns = 6

type walkView struct {
	readback.LineageRequest
	Graph   graphDrawing
	Problem string
	// Older leads to the start's older runs, if it has any.
	Older string
}

func (d *Dashboard) lineagePage(w http.ResponseWriter, r *http.Request, by readback.Token) (err error) {
	v := walkView{LineageRequest: readback.LineageRequest{
		ID: strings.TrimSpace(r.FormValue("id")), Direction: cmp.Or(readback.Direction(r.FormValue("direction")), readback.Up), Limit: walkedRuns,
	}}
	if v.Before, err = strconv.ParseUint(cmp.Or(r.FormValue("before"), "0"), 10, 64); err != nil {
		return readback.Problemf(http.StatusBadRequest, "before must be a whole number")
	}
	p := page{Title: "Lineage", Section: "/runs", Assets: []string{"lineage.css"}}
	if v.ID != "" {
		g, err := d.service.Lineage(r.Context(), by, v.LineageRequest)
		if err == nil {
			v.Graph, err = drawGraph(g)
		}
		if err != nil {
			problem := d.service.Problem(err)
			p.Status, v.Problem = problem.Status, problem.Detail
		}
		if g.Next > 0 {
			v.Older = walkLink(v.ID, v.Direction) + "&before=" + strconv.FormatUint(g.Next, 10)
		}
	}
	return d.render(w, r, by, p, lineageBody(v))
}
