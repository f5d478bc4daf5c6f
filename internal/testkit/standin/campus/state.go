package campus

import (
	"fmt"
	"time"
)

// State is what the university knows of one student, and how its services are behaving.
type State struct {
	Courses     []Course
	Tasks       []Task
	Inbox, Sent []Message
	// HubSession is the one session that the hub accepts. Changing it expires a saved login.
	HubSession string

	// CanvasTokenExpired gives 401 with WWW-Authenticate, and CanvasThrottled 403 "Rate Limit Exceeded".
	CanvasTokenExpired, CanvasThrottled bool
	// GraphThrottled gives 429 with a fractional Retry-After. ConsentRevoked refuses all of Microsoft's tokens.
	GraphThrottled, ConsentRevoked bool
}

// A Course is one of the student's enrolments in Canvas.
type Course struct {
	ID            int64
	Name          string
	Assignments   []Assignment
	Announcements []Announcement
	// Concluded courses are not active. Restricted ones are, but lie outside their dates.
	Concluded, Restricted bool
	// Forbidden courses are listed, while their content gives 401 without WWW-Authenticate.
	Forbidden bool
}

// An Assignment has null in Canvas for each time that is zero.
type Assignment struct {
	ID             int64
	Name           string
	Points         float64
	Due, Submitted time.Time
}

// An Announcement is a teacher's notice to a course.
type Announcement struct {
	ID             int64
	Title, Message string
}

// A Task is something that the hub asks of the student.
type Task struct {
	Reference, Title, Status string
	Due                      time.Time
}

// A Message is a mail.
type Message struct {
	ID, Subject string
	At          time.Time
}

// FirstID is where the ids of [Term] start. A float64 cannot tell neighbours apart up here.
const FirstID int64 = 1 << 56

// Term is a student's state on the given day. Most lists run to a second page, and some are empty.
// Announcements and the inbox fill their pages, so that one more item is alone on a new one.
func Term(day time.Time) State {
	day = day.UTC().Truncate(24 * time.Hour)
	s := State{HubSession: "session-first", Courses: []Course{
		{ID: FirstID + 1, Name: "Linear Algebra"},
		{ID: FirstID + 2, Name: "Last Year's Chemistry", Concluded: true},
		{ID: FirstID + 3, Name: "Next Term's Statistics", Restricted: true},
		{ID: FirstID + 4, Name: "Library Induction"},
		{ID: FirstID + 5, Name: "Databases"},
	}}
	for i := range 7 {
		n, due, past := int64(i), day.AddDate(0, 0, 40+i), day.AddDate(0, 0, -1-i)
		s.Courses[4].Assignments = append(s.Courses[4].Assignments, Assignment{ID: FirstID + 100 + n, Name: fmt.Sprint("Lab ", i+1), Points: 12.5, Due: due})
		if i < pageSize {
			s.Courses[0].Announcements = append(s.Courses[0].Announcements, Announcement{FirstID + 200 + n, fmt.Sprint("Week ", i+1), "<p>Read the next chapter.</p>"})
		}
		if i < 2*pageSize {
			s.Inbox = append(s.Inbox, Message{fmt.Sprint("AAkALg-in-", i), fmt.Sprint("Newsletter ", i+1), past})
		}
	}
	s.Courses[0].Assignments = []Assignment{
		{ID: FirstID + 110, Name: "Problem set", Points: 20, Due: day.AddDate(0, 0, -2), Submitted: day.AddDate(0, 0, -3)},
		{ID: FirstID + 111, Name: "Participation", Points: 5},
	}
	s.Tasks = []Task{
		{"T-1", "Pay the services fee", "open", day.AddDate(0, 2, 0)},
		{"T-2", "Confirm your address", "done", time.Time{}},
		{"T-3", "Accept the placement offer", "open", day.AddDate(0, 3, 0)},
		{"T-4", "Enrol for next term", "open", time.Time{}},
	}
	s.Sent = []Message{{"AAkALg-out-0", "A question about the lab", day.AddDate(0, 0, -4)}}
	return s
}

// stamp is a time as the APIs give it: to the second, in UTC, or null.
func stamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format(time.RFC3339)
}
