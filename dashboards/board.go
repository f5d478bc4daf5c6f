package dashboards

import (
	"net/http"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/dashboards/ui"
)

// boardTuples is how many of a family's version tuples the board shows. The family's page has the rest.
const boardTuples = 5

// A shelf holds the families that a lead treats alike.
type shelf struct {
	id, title, meaning string
	tone               ui.Tone
	families           []shelved
}

// shelved is a family with the standings that are in use.
type shelved struct {
	name      string
	standings []readback.Standing
	more      int
}

// shelve leaves a family alone only when every one of its tuples in use is promoted.
func shelve(families []readback.Family) []*shelf {
	alone := &shelf{id: "alone", title: "Can be left alone", meaning: "Every version in use is within its error budget.", tone: ui.Good}
	partly := &shelf{id: "partly", title: "Only some versions can be left alone", meaning: "Keep checking the work of the others.", tone: ui.Info}
	demoted := &shelf{id: "demoted", title: "Needs a person", meaning: "Over its budget, or its failure alarm has fired.", tone: ui.Bad}
	held := &shelf{id: "held", title: "Not proven yet", meaning: "Keep checking until the evidence is in.", tone: ui.Neutral}
	for _, f := range families {
		live := slices.DeleteFunc(slices.Clone(f.Registrations), func(s readback.Standing) bool { return s.Retired != "" })
		decisions := map[readback.Decision]int{}
		for _, s := range live {
			decisions[s.Decision]++
		}
		on := held
		switch promoted := decisions[readback.Promote]; {
		case promoted > 0 && promoted == len(live):
			on = alone
		case promoted > 0:
			on = partly
		case decisions[readback.Demote] > 0:
			on = demoted
		}
		// The tuples that put the family on its shelf must not be the ones left off.
		slices.SortStableFunc(live, func(a, b readback.Standing) int { return boardOrder[a.Decision] - boardOrder[b.Decision] })
		shown := live[:min(len(live), boardTuples)]
		on.families = append(on.families, shelved{f.Name, shown, len(f.Registrations) - len(shown)})
	}
	if len(partly.families) == 0 {
		return []*shelf{alone, demoted, held}
	}
	return []*shelf{alone, partly, demoted, held}
}

var boardOrder = [...]int{readback.Promote: 0, readback.Demote: 1, readback.Hold: 2}

func hasWorked(f readback.Family) bool {
	return slices.ContainsFunc(f.Registrations, func(s readback.Standing) bool { return s.Runs+s.Ahead+len(s.Uncounted) > 0 })
}

func (d *Dashboard) boardPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := d.service.Families(r.Context(), by)
	if err != nil {
		return err
	}
	var shelves []*shelf
	if len(list.Families) > 0 {
		shelves = shelve(list.Families)
	}
	var steps []firstStep
	if !slices.ContainsFunc(list.Families, hasWorked) {
		steps = firstSteps(r)
	}
	return d.render(w, r, by, page{Title: "Board", Section: "/", Assets: []string{"board.css"}}, boardView(shelves, steps))
}
