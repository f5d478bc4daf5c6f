package dashboards

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
)

// familyVersions is how many of the newest version tuples are compared.
const familyVersions = 200

// familyDetail is a family with one of its registrations in full.
type familyDetail struct {
	readback.Family
	// chosen is nil for a family with no registration, and chart for a registration with no runs.
	chosen *readback.Standing
	chart  *boundChart
}

func (f familyDetail) isChosen(s readback.Standing) bool {
	return f.chosen != nil && s.Registration == f.chosen.Registration
}

func (f familyDetail) runsURL() string { return "/runs?family=" + url.QueryEscape(f.Name) }

// registerCommand registers the family's first listed tuple. Agents choose the versions, so every word is quoted for a POSIX shell.
func (f familyDetail) registerCommand() string {
	if len(f.Registrations) == 0 {
		return registerHint
	}
	s := f.Registrations[0]
	command := "readback register " + shellWord(s.Contract)
	for _, part := range tupleParts(s.Versions) {
		command += " --version " + shellWord(part)
	}
	return command + " --budget 1%"
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// chooseStanding gives the registration with that number or, with none asked for, the newest in use, or else the newest.
func chooseStanding(f readback.Family, number string) (*readback.Standing, error) {
	registered := slices.DeleteFunc(slices.Clone(f.Registrations), func(s readback.Standing) bool { return s.Registration == nil })
	i := slices.IndexFunc(registered, func(s readback.Standing) bool {
		return strconv.Itoa(s.Registration.Number) == number || number == "" && s.Retired == ""
	})
	switch {
	case i < 0 && number != "":
		return nil, readback.Problemf(http.StatusNotFound, "the family %s has no registration %.20q", f.Name, number)
	case len(registered) == 0:
		return nil, nil
	}
	return &registered[max(i, 0)], nil
}

func (d *Dashboard) familyPage(w http.ResponseWriter, r *http.Request, by readback.Token) (err error) {
	var f familyDetail
	if f.Family, err = d.service.Family(r.Context(), by, r.PathValue("name")); err != nil {
		return err
	}
	if f.chosen, err = chooseStanding(f.Family, r.FormValue("registration")); err != nil {
		return err
	}
	if f.chosen != nil && f.chosen.Runs > 0 {
		course, err := d.service.Course(r.Context(), by, *f.chosen)
		if err != nil {
			return err
		}
		f.chart = chartOf(*f.chosen, course)
	}
	return d.render(w, r, by, page{Title: f.Name, Section: "/", Assets: []string{"board.css", "family.css"}}, familyView(f))
}
