package delivery_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/servertest"
)

// A reader is a person behind ntfy or a mail server. It turns away everything while down, and always a text with "spam" in it.
type reader struct {
	url  string
	down atomic.Bool

	mu             sync.Mutex
	titles, bodies []string
}

func (r *reader) offer(title, body string, taken, later, never int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.down.Load():
		return later
	case strings.Contains(body, "spam"):
		return never
	}
	r.titles, r.bodies = append(r.titles, title), append(r.bodies, body)
	return taken
}

func (r *reader) read() (titles, bodies []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.titles), slices.Clone(r.bodies)
}

func newNtfy(t *testing.T) *reader {
	r := &reader{}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.WriteHeader(r.offer(request.Header.Get("Title"), string(body), 200, 503, 400))
		fmt.Fprint(w, `{"id":"a1","event":"message","topic":"T0PSECRET"}`)
	}))
	t.Cleanup(site.Close)
	r.url = "ntfy://" + site.Listener.Addr().String() + "/T0PSECRET?scheme=http"
	return r
}

func newMailServer(t *testing.T) *reader {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r := &reader{url: "smtp://" + listener.Addr().String() + "/?from=readback@example.org&to=T0PSECRET@example.org&usehtml=yes"}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.converse(textproto.NewConn(conn))
		}
	}()
	return r
}

func (r *reader) converse(c *textproto.Conn) {
	defer c.Close()
	for code := 220; c.PrintfLine("%d T0PSECRET", code) == nil && code != 221; {
		line, err := c.ReadLine()
		switch {
		case err != nil:
			return
		case line == "QUIT":
			code = 221
		case line == "DATA":
			_ = c.PrintfLine("354 go on")
			m, err := mail.ReadMessage(c.DotReader())
			if err != nil || !strings.HasPrefix(m.Header.Get("Content-Type"), "text/plain") || m.Header.Get("Bcc") != "" {
				return
			}
			body, _ := io.ReadAll(m.Body)
			code = r.offer(m.Header.Get("Subject"), string(body), 250, 451, 554)
		default:
			code = 250
		}
	}
}

// A board is a list of tasks to read, or a status to answer with.
type board struct {
	*servertest.Server
	url   string
	reply atomic.Value
}

func newBoard(t *testing.T, options ...func(*server.Config)) *board {
	b := &board{}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if reply := b.reply.Load().(string); strings.HasPrefix(reply, "[") {
			fmt.Fprint(w, reply)
		} else {
			w.WriteHeader(map[string]int{"expired": 401, "gone": 410}[reply])
		}
	}))
	t.Cleanup(site.Close)
	b.url, b.Server = site.URL, servertest.Start(t, options...)
	return b
}

func (b *board) contract(t *testing.T, name, rest string) {
	t.Helper()
	b.Apply(t, fmt.Appendf(nil, "name: %s\nfamily: board\nsettle: 0s\nwithin: 1s\nsources:\n  tasks:\n    http: {url: %q}\n    key: item.id\n%s\n", name, b.url, rest))
}

const (
	allDone = "checks:\n  - {name: done, expect: \"tasks[0].state == 'done'\"}"
	done    = `[{"id":1,"state":"done"}]`
)

func (b *board) claim(t *testing.T, contract, key, reply string) readback.Run {
	t.Helper()
	b.reply.Store(reply)
	run, err := client.Post[readback.Run](t.Context(), b.Admin, "/v1/claims", map[string]any{"contract": contract, "key": key, "status": "done"})
	if err != nil {
		t.Fatal(err)
	}
	return b.Finished(t, run.ID)
}

func (b *board) confirm(t *testing.T, run readback.Run) {
	t.Helper()
	request := rpc.ReviewRequest{Action: readback.ReviewConfirm, Receipt: run.Receipts[0].Digest}
	reviewer := b.Token(t, "reviewer-"+string(run.ID[:8]), readback.RoleReviewer)
	if _, err := client.Post[any](t.Context(), reviewer, "/v1/runs/"+string(run.ID)+"/reviews", request); err != nil {
		t.Fatal(err)
	}
}

func titlesOf(messages []servertest.Notification) (titles []string) {
	for _, m := range messages {
		titles = append(titles, m.Title)
	}
	return titles
}

func TestPeopleAreToldOnceThroughAnOutageARejectionAndARestart(t *testing.T) {
	t.Parallel()
	inbox, readers := servertest.NewInbox(t), []*reader{newNtfy(t), newMailServer(t)}
	b := newBoard(t, inbox.Option, func(c *server.Config) {
		c.Notify, c.PublicURL = []string{readers[0].url, readers[1].url}, "https://readback.example/ "
	})
	b.contract(t, "task", allDone)
	b.contract(t, "private", "sensitive: true\n"+allDone)
	for _, r := range readers {
		r.down.Store(true)
	}
	b.claim(t, "task", "fine", done)
	refuted := b.claim(t, "task", "wrong", `[{"id":1,"state":"open\r\nBcc: x@example.org"}]`)
	b.confirm(t, refuted)
	b.claim(t, "task", "spam", `[{"id":1,"state":"open"}]`)
	b.claim(t, "task", "first", "expired")
	inbox.Collect(t, b.Admin)
	for i := range readers {
		if d := await(t, b.Server, i+1, failing); strings.Contains(d.LastError, "T0PSECRET") || d.Rejected > 0 {
			t.Errorf("%+v", d)
		}
	}
	b.Restart(t)
	b.claim(t, "task", "same cause", "expired")
	b.claim(t, "task", "other cause", "gone")
	b.claim(t, "task", "back", done)
	b.claim(t, "task", "still fine", done)
	b.claim(t, "private", "PRIVATE-KEY", `[{"id":1,"state":"PRIVATE-VALUE"}]`)
	for _, r := range readers {
		r.down.Store(false)
	}

	want := []string{"task: REFUTED", "task: REFUTED", "task: UNKNOWN", "task: UNKNOWN", "task: recovered", "private: REFUTED"}
	messages := inbox.Collect(t, b.Admin)
	if got := titlesOf(messages); !slices.Equal(got, want) {
		t.Fatalf("the webhook heard %q, want %q", got, want)
	}
	if m := messages[1]; !strings.Contains(m.Text, `"done" failed`) || !strings.Contains(m.Text, "open") {
		t.Errorf("no cause in %q", m.Text)
	}
	if m := messages[5]; !m.Data.Withheld || strings.Contains(fmt.Sprint(m), "PRIVATE") {
		t.Errorf("a sensitive run's message is %+v", m)
	}
	for i, r := range readers {
		d := await(t, b.Server, i+1, caughtUp)
		if d.Rejected != 1 || d.LastRejection.Leaf != messages[1].Data.Leaf {
			t.Errorf("the rejection is not shown in %+v", d)
		}
		titles, bodies := r.read()
		if !slices.Equal(titles, want[1:]) {
			t.Fatalf("%s heard %q, want %q", d.Name, titles, want[1:])
		}
		if !strings.Contains(bodies[0], "\nhttps://readback.example/runs/"+string(refuted.ID)) || strings.Contains(fmt.Sprint(bodies), "PRIVATE") {
			t.Errorf("%s heard %q", d.Name, bodies)
		}
	}
}

func TestATrialMessageArrives(t *testing.T) {
	for _, r := range []*reader{newNtfy(t), newMailServer(t)} {
		channel, err := delivery.Service(r.url)
		if err != nil {
			t.Fatal(err)
		}
		err = channel.Try(t.Context())
		if titles, _ := r.read(); err != nil || !slices.Equal(titles, []string{"Readback: test"}) {
			t.Errorf("%s heard %q: %v", channel.Name, titles, err)
		}
	}
}

func TestMistypedServicesAreRefusedUnquoted(t *testing.T) {
	for _, address := range []string{
		"T0PSECRET", "https://127.0.0.1/T0PSECRET", "slack://hook:T0PSECRET@webhook", "ntfy://T0PSECRET", "ntfy://127.0.0.1/a?T0PSECRET=1",
		"smtp://u:T0P/SECRET@127.0.0.1", "smtp://u:T0PSECRET@127.0.0.1/?from=a@example.org", "smtp://127.0.0.1/?from=a@example.org&to=b@example.org,c@example.org",
	} {
		if _, err := delivery.Service(address); err == nil || strings.Contains(err.Error(), "T0P") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
