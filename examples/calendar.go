package examples

var calendar = Recipe{
	Name:     "calendar",
	Summary:  "A Google Calendar event was booked once with others untouched, or was undone",
	Files:    []string{"calendar.yaml", "calendar-undo.yaml"},
	Services: []Service{{"calendar", "https://www.googleapis.com/calendar/v3"}, {"oauth", "https://oauth2.googleapis.com"}},
	Secrets: []Secret{
		{"GOOGLE_CLIENT_ID", "an OAuth client's id"},
		{"GOOGLE_CLIENT_SECRET", "that client's secret"},
		{"GOOGLE_REFRESH_TOKEN", "its refresh token, with the scope calendar.events.readonly"},
	},
	Next: []string{
		"readback contracts apply calendar.yaml calendar-undo.yaml",
		"readback open calendar --key book-1 --param calendar=primary --param summary=Review --param start=2030-03-04T10:00:00Z --param end=2030-03-04T11:00:00Z --param 'guests=[]'",
	},
}
