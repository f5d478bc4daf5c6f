package recipes

import (
	"slices"
	"testing"

	"github.com/readback/readback/internal/testkit/standin/calendar"
)

func event(id, summary string) object {
	return object{
		"id": id, "etag": "1", "status": "confirmed", "summary": summary, "organizer": object{"email": id + "@mail.example"},
		"start": object{"dateTime": "2026-03-04T10:00:00Z"}, "end": object{"dateTime": "2026-03-04T11:00:00Z"},
		"attendees": []object{{"email": calendar.ID, "self": true, "responseStatus": "needsAction"}, {"email": "guest@mail.example", "responseStatus": "needsAction"}, {"email": "gäst2@mail.example"}},
	}
}

func busyCalendar() *calendar.Calendar {
	holiday, series := event("holiday", "Holiday"), event("series", "Stand-up")
	holiday["start"], holiday["end"] = object{"date": "2026-03-04"}, object{"date": "2026-03-05"}
	series["recurrence"] = []string{"RRULE:FREQ=DAILY"}
	return &calendar.Calendar{AccessRole: "reader", Events: []object{holiday, series, event("7lunch10", "Lunch")}}
}

var booking = object{
	"calendar": calendar.ID, "summary": "Review", "start": "2026-03-04T11:00:00+01:00", "end": "2026-03-04T12:00:00+01:00", "guests": []string{"gäst2@mail.example", "Guest@mail.example"},
}

type calendarCase struct {
	change func(c *calendar.Calendar)
	want   string
}

// The places of events in a busy calendar, once it has the booking.
const lunch, booked = 2, 3

func set(i int, field string, value any) func(*calendar.Calendar) {
	return func(c *calendar.Calendar) { c.Events[i][field] = value }
}

func add(e object) func(*calendar.Calendar) {
	return func(c *calendar.Calendar) { c.Events = append(c.Events, e) }
}

func reply(guest int) func(*calendar.Calendar) {
	return func(c *calendar.Calendar) {
		c.Events[lunch]["attendees"].([]object)[guest]["responseStatus"], c.Events[lunch]["etag"] = "accepted", "2"
	}
}

func TestCalendar(t *testing.T) {
	const untouched = "REFUTED: other events are untouched"
	start := func(t *testing.T, c *calendar.Calendar) *run {
		r := open(t, render(t, "calendar", c)[0], booking)
		c.Do(func() { add(event("new", "Review"))(c) })
		return r
	}
	for name, test := range map[string]calendarCase{
		"a guest replied":         {reply(1), "VERIFIED"},
		"accepted an invitation":  {reply(0), untouched},
		"never booked":            {func(c *calendar.Calendar) { c.Events = c.Events[:booked] }, "REFUTED: one event was added"},
		"cancelled":               {set(booked, "status", "cancelled"), "REFUTED: it exists exactly once"},
		"booked twice":            {add(event("again", "Review")), "REFUTED: it exists exactly once"},
		"too long":                {set(booked, "end", object{"dateTime": "2026-03-04T12:00:00Z"}), "REFUTED: it is as asked"},
		"all day":                 {set(booked, "start", object{"date": "2026-03-04"}), "REFUTED: it is as asked"},
		"repeats":                 {set(booked, "recurrence", []string{"RRULE:FREQ=DAILY"}), "REFUTED: it is as asked"},
		"nobody invited":          {set(booked, "attendees", []object{}), "REFUTED: it has the right guests"},
		"moved another":           {set(lunch, "start", object{"dateTime": "2026-03-04T09:00:00Z"}), untouched},
		"deleted another":         {set(lunch, "status", "cancelled"), untouched},
		"cancelled an occurrence": {add(object{"id": "series_1", "status": "cancelled", "recurringEventId": "series"}), "REFUTED: one event was added"},
		"throttled":               {func(c *calendar.Calendar) { c.Throttled = true }, "UNKNOWN: throttled"},
		"revoked":                 {func(c *calendar.Calendar) { c.Revoked = true }, "UNKNOWN: auth"},
		"no access":               {func(c *calendar.Calendar) { c.Hidden = true }, "UNKNOWN: bad_status"},
		"only free and busy":      {func(c *calendar.Calendar) { c.AccessRole = "freeBusyReader" }, "UNKNOWN: requirement"},
	} {
		t.Run(name, func(t *testing.T) {
			c := busyCalendar()
			r := start(t, c)
			c.Do(func() { test.change(c) })
			r.want(test.want)
		})
	}
	for role, want := range map[string]string{"reader": "UNKNOWN: requirement", "writer": untouched} {
		c := busyCalendar()
		c.AccessRole, c.Events[lunch]["visibility"] = role, "private"
		r := start(t, c)
		c.Do(func() { set(lunch, "summary", "Renamed")(c) })
		r.want(want)
	}
	start(t, busyCalendar()).catchesFaults()
	start(t, &calendar.Calendar{AccessRole: "owner"}).want("VERIFIED")
}

func TestCalendarUndo(t *testing.T) {
	const restored = "REFUTED: the earlier state is restored"
	start := func(t *testing.T, c *calendar.Calendar, id string, alsoDone ...func(*calendar.Calendar)) *run {
		files := render(t, "calendar", c)
		earlier := open(t, files[0], booking).facts.Before[0].Value
		for _, change := range append(alsoDone, add(event("new", "Review"))) {
			c.Do(func() { change(c) })
		}
		r := open(t, files[1], object{"calendar": calendar.ID, "event": id, "earlier": earlier})
		c.Do(func() { c.Events[len(c.Events)-1]["status"] = "cancelled" })
		return r
	}
	for name, test := range map[string]calendarCase{
		"gone altogether":    {func(c *calendar.Calendar) { c.Events = c.Events[:booked] }, "VERIFIED"},
		"in another order":   {func(c *calendar.Calendar) { slices.Reverse(c.Events) }, "VERIFIED"},
		"not undone":         {set(booked, "status", "confirmed"), "REFUTED: the event is gone"},
		"a copy left":        {add(event("again", "Review")), restored},
		"deleted another":    {set(lunch, "status", "cancelled"), restored},
		"404 for no access":  {func(c *calendar.Calendar) { c.Hidden = true }, "UNKNOWN: bad_status"},
		"throttled part way": {func(c *calendar.Calendar) { c.Throttled = true }, "UNKNOWN: throttled"},
	} {
		t.Run(name, func(t *testing.T) {
			c := busyCalendar()
			r := start(t, c, "new")
			c.Do(func() { test.change(c) })
			r.want(test.want)
		})
	}
	start(t, busyCalendar(), "new").catchesFaults()
	start(t, &calendar.Calendar{AccessRole: "owner"}, "new").want("VERIFIED")
	start(t, busyCalendar(), "mistyped").want("REFUTED: there was an event to undo")
	start(t, busyCalendar(), "new", set(lunch, "location", "Elsewhere")).want(restored)
}
