package dashboards

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service"
)

// familyVersions is how many version tuples a family's page lists.
const familyVersions = 200

// familyDetail is a family with one of its standings in full.
type familyDetail struct {
	readback.Family
	at time.Time
	// chosen is nil for a family that has neither runs nor registrations, which has its contracts instead.
	chosen    *readback.Standing
	contracts []string
	// chart is nil unless the chosen standing has a registration.
	chart *boundChart
}

func (f familyDetail) isChosen(s readback.Standing) bool {
	return s.Registration == f.chosen.Registration && s.Key() == f.chosen.Key()
}

func standingName(s readback.Standing) string {
	if s.Registration == nil {
		return "Not registered"
	}
	return "Registration " + strconv.Itoa(s.Registration.Number)
}

// runsURL lists those of a standing's runs that pass one more filter.
func runsURL(family string, s readback.Standing, field, value string) string {
	query := url.Values{"family": {family}, field: {value}}
	if s.Registration != nil {
		query.Set("registration", strconv.Itoa(s.Registration.Number))
	} else {
		query.Set("contract_digest", s.ContractDigest)
		versions := readback.Versions{} // not nil, which would be null
		maps.Copy(versions, s.Versions)
		text, _ := json.Marshal(versions) // a map of strings always encodes
		query.Set("versions", string(text))
	}
	return "/runs?" + query.Encode()
}

// chooseStanding gives the standing with a number or a [tupleID], or else the first, which is the worst.
func chooseStanding(f readback.Family, number, tuple string) (*readback.Standing, error) {
	i := slices.IndexFunc(f.Registrations, func(s readback.Standing) bool {
		if number != "" {
			return s.Registration != nil && strconv.Itoa(s.Registration.Number) == number
		}
		return tuple == "" || tupleID(s.Tuple) == tuple
	})
	switch {
	case i >= 0:
		return &f.Registrations[i], nil
	case number != "":
		return nil, readback.Problemf(http.StatusNotFound, "the family %s has no registration %.20q", f.Name, number)
	case tuple != "":
		return nil, readback.Problemf(http.StatusNotFound, "the family %s has no version tuple %.20q", f.Name, tuple)
	}
	return nil, nil
}

func (d *Dashboard) familyPage(w http.ResponseWriter, r *http.Request, by readback.Token) (err error) {
	f := familyDetail{at: d.service.Clock.Now()}
	if f.Family, err = service.GetFamily.Call(r.Context(), d.service, by, service.ByName{Name: r.PathValue("name")}); err != nil {
		return err
	}
	if f.chosen, err = chooseStanding(f.Family, r.FormValue("registration"), r.FormValue("tuple")); err != nil {
		return err
	}
	switch {
	case f.chosen == nil:
		list, err := service.ListContracts.Call(r.Context(), d.service, by, struct{}{})
		if err != nil {
			return err
		}
		for _, c := range list.Contracts {
			if c.Family == f.Name {
				f.contracts = append(f.contracts, c.Name)
			}
		}
	case f.chosen.Registration != nil:
		course, err := d.service.Course(r.Context(), by, *f.chosen)
		if err != nil {
			return err
		}
		f.chart = chartOf(*f.chosen, course)
	}
	return d.render(w, r, by, page{Title: f.Name, Section: "/", Assets: slices.Concat(standingAssets, []string{"family.css"})}, familyView(f))
}
