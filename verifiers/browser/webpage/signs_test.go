package webpage

import "testing"

func TestLinksToLaterPages(t *testing.T) {
	for _, c := range []struct {
		here, link, label string
		want              bool
	}{
		{"/r", "/r?page=2", "Weiter", true},
		{"/r?q=a&page=2", "/r?page=3&q=a&size=20", "次へ", true},
		{"/r", "/r/page/2/", "Suivant", true},
		{"/#/r", "/#/r?page=2", "Weiter", true},
		{"/r", "/r?page=1", "2", true},
		{"/r", "/r?side=2", "2", true},
		{"/r", "/r?offset=20", "Weiter", true},
		{"/r", "/r?page%5Bnumber%5D=2", "Weiter", true},
		{"/r?page=2", "/r?page=1", "1", false},
		{"/r", "/r?page=1&sort=date", "Date", false},
		{"/r", "/r?per_page=50", "50", false},
		{"/r", "/r?year=2026", "2026", false},
		{"/r", "/r?start=20260101", "January", false},
		{"/r", "/other?page=2", "2", false},
		{"/r?q=a", "/r?q=b&page=2", "b", false},
		{"/r", "/?p=812", "About", false},
	} {
		s := Surroundings{Address: "https://a.example" + c.here, Controls: []Control{{Label: c.label, Link: "https://a.example" + c.link}}}
		if err := s.Doubt(Progress{Rows: 20, Pages: 1}); (err != nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestRanges(t *testing.T) {
	for text, want := range map[string]bool{
		"Showing 1 to 20 of 21 entries": true, "1–20 of 1,200": true, "Seite 1 von 2": true, "Showing 20 of 57": true,
		"Showing 1 to 20 of 20 entries": false, "Page 3 of 3": false, "Step 1 of 3": false, "Rated 4 of 50": false, "Printed 1/2/2027": false,
	} {
		if err := (Surroundings{Ranges: []string{text}}).Doubt(Progress{Rows: 20, Pages: 1}); (err != nil) != want {
			t.Errorf("%s: %v", text, err)
		}
	}
}
