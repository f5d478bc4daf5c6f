package dashboards

// routes is every page and form. Each is served only to a signed-in reviewer or admin,
// and each POST only when it comes from the dashboard's own origin.
func (d *Dashboard) routes() []route {
	return []route{
		{"POST /sign-out", d.signOut},
		{"POST /runs/{id}/review", d.postReview},
	}
}
