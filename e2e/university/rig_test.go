// Package university_test runs the university recipe against its stand-ins.
package university_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/standin/campus"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	loopback = "127.0.0.1"
	// databases is the last course of a term, and lastLab the assignment on its last page.
	databases, lastLab = 4, 6
	newID              = campus.FirstID + 901
)

// firstMorning is 06:00 in Sydney, two weeks before its clocks go back.
var firstMorning = time.Date(2027, time.March, 20, 19, 0, 0, 0, time.UTC)

func getenv(name string) string {
	return map[string]string{
		"READBACK_SECRET_CANVAS":                campus.CanvasToken,
		"READBACK_SECRET_OUTLOOK_CLIENT_ID":     campus.ClientID,
		"READBACK_SECRET_OUTLOOK_CLIENT_SECRET": campus.ClientSecret,
		"READBACK_SECRET_OUTLOOK_REFRESH_TOKEN": campus.RefreshToken,
	}[name]
}

// An edit replaces a text of the recipe, as its user would.
type edit struct{ from, to string }

var unrendered = edit{"render: true", "render: false"}

// open starts the stand-ins, and gives the recipe as init writes it for them. Any write to them fails the test.
func open(t *testing.T, edits ...edit) (*campus.Campus, []byte) {
	t.Helper()
	c := campus.New(campus.Term(firstMorning))
	t.Cleanup(func() {
		if writes := c.Writes(); len(writes) > 0 {
			t.Errorf("the stand-ins were sent %q", writes)
		}
	})
	urls := map[string]string{}
	for name, handler := range map[string]http.Handler{"canvas": c.Canvas(), "hub": c.Hub(), "graph": c.Graph(), "microsoft-login": c.Graph()} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		urls[name] = server.URL
	}
	text := must.Get(must.Get(examples.Find("university")).Render(urls))[0].Text
	for _, e := range edits {
		if !bytes.Contains(text, []byte(e.from)) {
			t.Fatalf("the recipe has no %q", e.from)
		}
		text = bytes.Replace(text, []byte(e.from), []byte(e.to), 1)
	}
	return c, text
}

// A reader reads and judges the recipe with no server, always against its first reading.
type reader struct {
	*campus.Campus
	contract *contract.Contract
	verifier *verifiers.Verifier
	facts    contract.Facts
}

func newReader(t *testing.T, edits ...edit) *reader {
	t.Helper()
	c, text := open(t, edits...)
	logins := secrets.Files(t.TempDir())
	must.Get(login.Save(t.Context(), logins, "hub", must.Get(login.Parse(c.HubLogin(loopback))), firstMorning))
	r := &reader{
		Campus: c, contract: must.Get(rungs.Format.Parse("university.yaml", text)), facts: contract.Facts{OpenedAt: firstMorning},
		verifier: verifiers.New(verifiers.Config{Getenv: getenv, Vault: logins, Clock: clockwork.NewFakeClockAt(firstMorning)}),
	}
	t.Cleanup(r.verifier.Close)
	first := r.judge(t)
	if first.Verdict != readback.Verified || first.Change.Result != readback.ChangeBaseline {
		t.Fatalf("the first reading is %s and %s: %+v", first.Verdict, first.Change.Result, first)
	}
	for _, e := range first.Sources {
		r.facts.Baselines = append(r.facts.Baselines, contract.Baseline{Source: e.Name, Value: e.Value})
	}
	return r
}

func (r *reader) judge(tb testing.TB) readback.Judgement {
	return r.contract.Judge(r.facts, r.verifier.Read(tb.Context(), r.contract, r.facts))
}

// reported lists a change's items, sorted, as "+source key", "-source key" or "~source key field".
func reported(change *readback.Change) (items []string) {
	for _, item := range change.Added {
		items = append(items, fmt.Sprintf("+%s %s", item.Source, item.Key))
	}
	for _, item := range change.Removed {
		items = append(items, fmt.Sprintf("-%s %s", item.Source, item.Key))
	}
	for _, item := range change.Changed {
		for _, field := range item.Fields {
			items = append(items, fmt.Sprintf("~%s %s %s", item.Source, item.Key, field.Name))
		}
	}
	slices.Sort(items)
	return items
}

// unresolved lists sources, sorted, as "name reason".
func unresolved(sources []readback.Evidence) (names []string) {
	for _, s := range sources {
		if !s.Resolved {
			names = append(names, s.Name+" "+string(s.Reason))
		}
	}
	slices.Sort(names)
	return names
}

// An event is something that happens at the university, and how it must be reported.
type event struct {
	name   string
	happen func(*campus.State)
	want   []string
}

func item(mark string, id int64, field ...any) string {
	line := fmt.Sprintln(append([]any{mark, id}, field...)...)
	return line[:len(line)-1]
}

var (
	dueDateMoves = event{"a due date moves on the last page", func(s *campus.State) {
		lab := &s.Courses[databases].Assignments[lastLab]
		lab.Due = lab.Due.AddDate(0, 0, -7)
	}, []string{item("~assignments", campus.FirstID+106, "due_at")}}
	dueDateSet = event{"a null due date is set", func(s *campus.State) {
		s.Courses[0].Assignments[1].Due = firstMorning.AddDate(0, 2, 0)
	}, []string{item("~assignments", campus.FirstID+111, "due_at")}}
	newCourse = event{"a new course", func(s *campus.State) {
		s.Courses = append(s.Courses, campus.Course{ID: newID + 1, Name: "Ethics", Assignments: []campus.Assignment{{ID: newID + 2, Name: "Essay"}}})
	}, []string{item("+assignments", newID+2), item("+courses", newID+1)}}
	newAnnouncement = event{"a new announcement", func(s *campus.State) {
		s.Courses[0].Announcements = append(s.Courses[0].Announcements, campus.Announcement{ID: newID, Title: "Room change", Message: "<p>Hall B</p>"})
	}, []string{item("+announcements", newID)}}
	labWithdrawn = event{"an assignment is withdrawn", func(s *campus.State) {
		s.Courses[databases].Assignments = s.Courses[databases].Assignments[1:]
	}, []string{item("-assignments", campus.FirstID+100)}}
	taskOverdue = event{"a hub task falls overdue", func(s *campus.State) { s.Tasks[3].Status = "late" }, []string{`~hub "T-4" status`}}
	newTask     = event{"a new hub task", func(s *campus.State) {
		s.Tasks = append(s.Tasks, campus.Task{Reference: "T-5", Title: "Return a book", Status: "open"})
	}, []string{`+hub "T-5"`}}
	newMail = event{"a new mail", func(s *campus.State) {
		s.Inbox = append(s.Inbox, campus.Message{ID: "exam", Subject: "Your exam timetable", At: firstMorning})
	}, []string{`+inbox "exam"`}}

	events = []event{dueDateMoves, dueDateSet, newCourse, newAnnouncement, labWithdrawn, taskOverdue, newTask, newMail}
)
