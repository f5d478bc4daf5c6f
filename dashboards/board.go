package dashboards

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/promotion"
)

// boardTuples is how many of a family's version tuples the board shows, unless more need a person. The family's page has the rest.
const boardTuples = 5

var standingAssets = []string{"board.css", "live.css", "live.js"}

type board struct {
	at      time.Time
	shelves []*shelf
	steps   []firstStep
	// unconfirmed is filled only for an admin. Others see it in each row that it holds back.
	unconfirmed rpc.Unconfirmed
}

// A shelf holds the families that a lead treats alike.
type shelf struct {
	id, title, meaning string
	tone               ui.Tone
	families           []shelved
}

// shelved is a family with the current standings that are shown, and those that are not.
type shelved struct {
	name       string
	shown, cut []readback.Standing
	past       int
}

// shelve takes families that are in order, worst first, and puts each where its worst current standing belongs.
func shelve(families []readback.Family) []*shelf {
	demoted := &shelf{id: "demoted", title: "Needs a person", meaning: "A version is over its budget, or an alarm has fired.", tone: ui.Bad}
	held := &shelf{id: "held", title: "Not proven yet", meaning: "Keep checking until the evidence is in.", tone: ui.Neutral}
	partly := &shelf{id: "partly", title: "Only some versions can be left alone", meaning: "Keep checking the work of the others.", tone: ui.Info}
	alone := &shelf{id: "alone", title: "Can be left alone", meaning: "Every version in use is within its error budget.", tone: ui.Good}
	for _, f := range families {
		current, past := promotion.Current(f)
		promoted, troubled := countOf(current, isPromoted), countOf(current, promotion.NeedsPerson)
		on := held
		switch {
		case troubled > 0:
			on = demoted
		case promoted > 0 && promoted == len(current):
			on = alone
		case promoted > 0:
			on = partly
		}
		shown := min(len(current), max(boardTuples, troubled))
		on.families = append(on.families, shelved{f.Name, current[:shown], current[shown:], len(past)})
	}
	if len(partly.families) == 0 {
		return []*shelf{demoted, held, alone}
	}
	return []*shelf{demoted, held, partly, alone}
}

func isPromoted(s readback.Standing) bool { return s.Decision == readback.Promote }

func countOf(standings []readback.Standing, holds func(readback.Standing) bool) (n int) {
	for _, s := range standings {
		if holds(s) {
			n++
		}
	}
	return n
}

// restWords says what the board leaves out of a family.
func (f shelved) restWords() string {
	promoted := countOf(f.cut, isPromoted)
	return strings.Join(amounts(part{len(f.cut) - promoted, "more at HOLD"}, part{promoted, "more at PROMOTE"}, part{f.past, "retired"}), ", ")
}

// hasWorked leaves out the sample, so that the first steps stay until they have all been taken.
func hasWorked(f readback.Family) bool {
	return f.Name != sampleName && slices.ContainsFunc(f.Registrations, func(s readback.Standing) bool { return s.Runs+s.Ahead+len(s.Uncounted) > 0 })
}

func (d *Dashboard) boardPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	b := board{at: d.service.Clock.Now()}
	list, err := service.ListFamilies.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	if len(list.Families) > 0 {
		b.shelves = shelve(list.Families)
	}
	if !slices.ContainsFunc(list.Families, hasWorked) {
		b.steps = d.firstSteps(r)
	}
	if authority.Can(by, authority.ManageTokens) {
		if b.unconfirmed, err = service.ListUnconfirmed.Call(r.Context(), d.service, by, struct{}{}); err != nil {
			return err
		}
	}
	return d.render(w, r, by, page{Title: "Board", Section: "/", Assets: standingAssets}, boardView(b))
}
