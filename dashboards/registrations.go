package dashboards

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/promotion"
)

func (d *Dashboard) registrationsPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	at := d.service.Clock.Now()
	list, err := service.ListFamilies.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	// The current ones come worst first, as on the board, and then the past ones, newest first.
	var current, past []readback.Standing
	for _, f := range list.Families {
		now, before := promotion.Current(f)
		current, past = append(current, now...), append(past, before...)
	}
	unregistered := func(s readback.Standing) bool { return s.Registration == nil }
	current, past = slices.DeleteFunc(current, unregistered), slices.DeleteFunc(past, unregistered)
	slices.SortStableFunc(current, promotion.ByWorst)
	slices.SortFunc(past, func(a, b readback.Standing) int { return cmp.Compare(b.Registration.Leaf, a.Registration.Leaf) })
	return d.render(w, r, by, page{Title: "Registrations", Section: "/registrations", Assets: standingAssets}, registrationsView(append(current, past...), at))
}
