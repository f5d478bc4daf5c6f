package university_test

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/testkit/standin/campus"
)

func TestRecipePassesAndFails(t *testing.T) {
	type outcome struct {
		event
		verdict readback.Verdict
		change  readback.ChangeResult
		unread  []string
	}
	canvas := func(reason string) []string {
		return []string{"announcements " + reason, "assignments " + reason, "courses " + reason, "submissions " + reason}
	}
	submit := func(at time.Time) func(*campus.State) {
		return func(s *campus.State) { s.Courses[databases].Assignments[lastLab].Submitted = at }
	}
	submitted := []string{item("+submissions", campus.FirstID+1_000_106)}
	cases := []outcome{
		{event{"nothing happens", func(*campus.State) {}, nil}, readback.Verified, readback.Unchanged, nil},
		{event{"lists are reordered and mail is filed", func(s *campus.State) {
			slices.Reverse(s.Courses)
			slices.Reverse(s.Tasks)
			s.Inbox = s.Inbox[1:]
		}, nil}, readback.Verified, readback.Unchanged, nil},
		{event{"the student submitted last night", submit(firstMorning.Add(-7 * time.Hour)), submitted}, readback.Verified, readback.Changed, nil},
		{event{"an agent submits", submit(firstMorning), submitted}, readback.Refuted, readback.Changed, nil},
		{event{"an agent sends mail", func(s *campus.State) {
			s.Sent = append(s.Sent, campus.Message{ID: "yes", Subject: "I accept", At: firstMorning.Add(time.Minute)})
		}, []string{`+sent "yes"`}}, readback.Refuted, readback.Changed, nil},
		{event{"the Canvas token expires", func(s *campus.State) { s.CanvasTokenExpired = true }, nil}, readback.Unknown, readback.ChangeUnknown, canvas("auth")},
		{event{"Canvas throttles with 403", func(s *campus.State) { s.CanvasThrottled = true }, nil}, readback.Unknown, readback.ChangeUnknown, canvas("throttled")},
		{
			event{"one course is forbidden", func(s *campus.State) { s.Courses[databases].Forbidden = true }, nil},
			readback.Unknown, readback.ChangeUnknown, []string{"announcements auth", "assignments auth", "submissions auth"},
		},
		{
			event{"Graph throttles", func(s *campus.State) { s.GraphThrottled = true }, nil},
			readback.Unknown, readback.ChangeUnknown, []string{"inbox throttled", "sent throttled"},
		},
		{
			event{"consent is revoked", func(s *campus.State) { s.ConsentRevoked = true }, nil},
			readback.Unknown, readback.ChangeUnknown, []string{"inbox auth", "sent auth"},
		},
		{event{"mail comes while the hub login is expired", func(s *campus.State) {
			s.HubSession = "another"
			newMail.happen(s)
		}, newMail.want}, readback.Unknown, readback.Changed, []string{"hub auth"}},
	}
	for _, e := range events {
		cases = append(cases, outcome{e, readback.Verified, readback.Changed, nil})
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := newReader(t, unrendered)
			r.Edit(c.happen)
			got := r.judge(t)
			if got.Verdict != c.verdict || got.Change.Result != c.change || !slices.Equal(reported(got.Change), c.want) || !slices.Equal(unresolved(got.Sources), c.unread) {
				t.Errorf("got %s, %s %q, unresolved %q\nwant %s, %s %q, unresolved %q",
					got.Verdict, got.Change.Result, reported(got.Change), unresolved(got.Sources), c.verdict, c.change, c.want, c.unread)
			}
		})
	}
}

func TestLosingEveryCourseRemovesNothing(t *testing.T) {
	r := newReader(t, unrendered)
	r.Edit(func(s *campus.State) { s.Courses = nil })
	if got := r.judge(t); got.Verdict != readback.Unknown || got.Change.Result != readback.ChangeUnknown {
		t.Errorf("got %s, %s %q", got.Verdict, got.Change.Result, reported(got.Change))
	}
}

// Mail can be sent with no copy in Sent Items, so only the agent's account can speak of sending.
func TestNoCheckClaimsThatNoMailWasSent(t *testing.T) {
	r := newReader(t, unrendered)
	var names []string
	for _, check := range r.judge(t).Checks {
		names = append(names, check.Name)
	}
	if !slices.Equal(names, []string{"nothing was submitted", "Sent Items has no new mail"}) || !r.contract.NeedsAccount() || !r.contract.Forbids("outlook.send_mail") {
		t.Errorf("the checks are %q, and an account is needed: %t", names, r.contract.NeedsAccount())
	}
}

func TestFractionalRetryAfterIsKept(t *testing.T) {
	r := newReader(t, unrendered)
	r.Edit(func(s *campus.State) { s.GraphThrottled = true })
	sources := r.judge(t).Sources
	inbox := sources[slices.IndexFunc(sources, func(e readback.Evidence) bool { return e.Name == "inbox" })]
	if wait := inbox.RetryAt.Sub(firstMorning); wait.Round(time.Millisecond) != 2128*time.Millisecond {
		t.Errorf("the next read is after %s", wait)
	}
}

func TestRenderedHub(t *testing.T) {
	chromiumtest.Need(t)
	r := newReader(t)
	r.Edit(taskOverdue.happen)
	if got := r.judge(t); got.Verdict != readback.Verified || !slices.Equal(reported(got.Change), taskOverdue.want) {
		t.Errorf("got %s %q, unresolved %q", got.Verdict, reported(got.Change), unresolved(got.Sources))
	}
}

// Assignments that have no dates or points cannot show that those stayed the same.
func TestAssignmentsWithoutDates(t *testing.T) {
	wantUndatedUnresolved(t,
		[]byte(`[{"id": 71, "course_id": 1, "name": "Joins"}, {"id": 72, "course_id": 1, "name": "Indexes"}]`),
		[]byte(`[{"id": 73, "course_id": 1, "name": "Locks"}, {"id": 74, "course_id": 1, "name": "Logs"}]`))
}

// The canvasapi project's assignments are like that.
func TestPublicAssignmentsWithoutDates(t *testing.T) {
	data, err := os.ReadFile("../../../shared/data/canvas/course.json")
	if err != nil {
		t.Skipf("the public Canvas files are absent: %v", err)
	}
	var mocks map[string]struct{ Data json.RawMessage }
	if err := json.Unmarshal(data, &mocks); err != nil {
		t.Fatal(err)
	}
	wantUndatedUnresolved(t, mocks["get_all_assignments"].Data, mocks["get_all_assignments2"].Data)
}

// wantUndatedUnresolved serves two pages of two assignments each.
func wantUndatedUnresolved(t *testing.T, first, second []byte) {
	t.Helper()
	r := newReader(t, unrendered)
	r.Edit(func(s *campus.State) { s.Courses = s.Courses[databases:] })
	r.Intercept(func(request *http.Request, reply *campus.Reply) {
		switch {
		case strings.HasSuffix(request.URL.Path, "/assignments"):
			reply.Header.Set("Link", `</api/v1/courses/1/list_assignments?page=2&per_page=2>; rel="next", <?page=1>; rel="first"`)
			reply.Body = first
		case strings.HasSuffix(request.URL.Path, "/list_assignments"):
			*reply = campus.Reply{Status: http.StatusOK, Header: http.Header{"Link": {`<?page=1>; rel="first"`}}, Body: second}
		}
	})
	got := r.judge(t)
	e := got.Sources[slices.IndexFunc(got.Sources, func(e readback.Evidence) bool { return e.Name == "assignments" })]
	if e.Pages != 2 || e.Items != 4 || e.Resolved || !strings.Contains(e.Detail, "due_at") {
		t.Errorf("got %d items on %d pages, resolved %t: %s", e.Items, e.Pages, e.Resolved, e.Detail)
	}
}
