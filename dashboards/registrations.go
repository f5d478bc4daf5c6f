package dashboards

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/readback/readback"
)

func (d *Dashboard) registrationsPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := d.service.Families(r.Context(), by)
	if err != nil {
		return err
	}
	var all []readback.Standing
	for _, f := range list.Families {
		all = append(all, slices.DeleteFunc(f.Registrations, func(s readback.Standing) bool { return s.Registration == nil })...)
	}
	slices.SortFunc(all, func(a, b readback.Standing) int { return cmp.Compare(b.Registration.Leaf, a.Registration.Leaf) })
	return d.render(w, r, by, page{Title: "Registrations", Section: "/registrations", Assets: []string{"board.css"}}, registrationsView(all))
}
