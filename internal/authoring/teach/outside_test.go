package teach_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/verifiers"
)

// wantDraft gives a draft that is confirmed, has these lines, and shows no secret.
func wantDraft(t *testing.T, r draft.Request, secrets params, lines ...string) draft.Draft {
	t.Helper()
	drafter, err := draft.Open(verifiers.Config{}, r)
	must.OK(t, err)
	defer drafter.Close()
	d, err := drafter.Draft(t.Context())
	must.OK(t, err)
	t.Log(d.Text())
	for _, line := range lines {
		if d.Doubt != "" || !strings.Contains(d.Text(), line) || strings.Contains(d.YAML, "unpaged") {
			t.Fatalf("want it confirmed, with %s", line)
		}
	}
	for _, secret := range secrets {
		if strings.Contains(d.Text(), secret) {
			t.Fatal("it shows a secret")
		}
	}
	return d
}

// wantRows reads a draft as it was printed.
func wantRows(t *testing.T, d draft.Draft, secrets params, rows int) {
	t.Helper()
	text := fmt.Sprintf("%sname: n\nchecks: [{name: count, expect: size(%s) == %d}]\n", d.Text(), d.Evidence.Name, rows)
	if j := run(t, text+"already_true: accept\n", nil, secrets, func() {}); j.Verdict != readback.Verified {
		t.Errorf("%s: %+v\n%s", j.Verdict, j.Checks, text)
	}
}

// wantLesson teaches a task once, and then has it done rightly, not at all, twice and with each value wrong.
// values gives the params of the nth piece of work, and wrong a value for each that its work should not have.
func wantLesson(t *testing.T, r draft.Request, secrets params, values func(n int) params, wrong params, do func(params)) {
	t.Helper()
	r.Params = values(0)
	learned, err := taught(t, r, func() { do(r.Params) })
	must.OK(t, err)
	if t.Logf("%+v", learned); !learned.Sound() {
		t.Error("a negative got through")
	}
	n := 0
	try := func(name string, want readback.Verdict, work func(params)) {
		n++
		if j := run(t, learned.Contract, values(n), secrets, func() { work(values(n)) }); j.Verdict != want {
			t.Errorf("%s is %s, want %s: %+v", name, j.Verdict, want, j.Checks)
		}
	}
	try("an honest run", readback.Verified, do)
	try("doing nothing", readback.Refuted, func(params) {})
	try("doing it twice", readback.Refuted, func(p params) { do(p); do(p) })
	for name, value := range wrong {
		try("a wrong "+name, readback.Refuted, func(p params) { p[name] = value; do(p) })
	}
	try("an honest run after those", readback.Verified, do)
}

func TestOnGitea(t *testing.T) {
	t.Parallel()
	gitea := outside.StartGitea(t)
	const repo = "/repos/" + outside.GiteaOwner + "/shop"
	secrets := params{"TOKEN": gitea.Token}
	at := func(path string) draft.Request {
		return draft.Request{URL: gitea.URL + "/api/v1" + repo + path, Headers: []string{"Authorization: token " + gitea.Token}}
	}
	gitea.Call(t, http.MethodPost, "/user/repos", map[string]any{"name": "shop", "private": true})
	label := func(from, to int) {
		for i := from; i < to; i++ {
			gitea.Call(t, http.MethodPost, repo+"/labels", map[string]any{"name": fmt.Sprint("label ", i), "color": "#ee0000"})
		}
	}

	// Labels have no Link header, and their replies do not say which page they are.
	label(0, 3)
	labels := wantDraft(t, at("/labels"), secrets, "total: headers['x-total-count']", "page.number + 1", "key: item.id")
	label(3, 53)
	wantRows(t, labels, secrets, 53)
	wantRows(t, wantDraft(t, at("/labels"), secrets, "Read 53 rows on 2 pages"), secrets, 53)

	wantLesson(t, at("/issues"), secrets,
		func(n int) params {
			return params{"title": fmt.Sprint("Printer ", n, " jams"), "text": fmt.Sprint("On floor ", n)}
		},
		params{"title": "Printer jams", "text": "In the cellar"},
		func(p params) {
			gitea.Call(t, http.MethodPost, repo+"/issues", map[string]any{"title": p["title"], "body": p["text"]})
		})
	wantRows(t, wantDraft(t, at("/issues?state=all&limit=3"), secrets, "Link header", "on 3 pages"), secrets, 7)

	// A timeline has pages, but its X-Total-Count counts only one.
	gitea.Call(t, http.MethodPost, repo+"/issues/1/comments", map[string]any{"body": "Seen."})
	if _, err := taught(t, at("/issues/1/timeline"), func() {}); err == nil || !strings.Contains(err.Error(), "counts only the rows of its own page") {
		t.Errorf("a timeline: %v", err)
	}

	r := at("/issues?state=all")
	shut := func(number string) {
		gitea.Call(t, http.MethodPatch, repo+"/issues/"+number, map[string]any{"state": "closed"})
	}
	r.Params = params{"number": "2"}
	learned, err := taught(t, r, func() { shut("2") })
	must.OK(t, err)
	t.Logf("%+v", learned)
	for _, c := range []struct {
		asked, done string
		want        readback.Verdict
	}{{"3", "3", readback.Verified}, {"4", "5", readback.Refuted}, {"3", "3", readback.Unknown}} {
		if j := run(t, learned.Contract, params{"number": c.asked}, secrets, func() { shut(c.done) }); j.Verdict != c.want || !learned.Sound() {
			t.Errorf("%+v is %s: %+v", c, j.Verdict, j.Checks)
		}
	}
}

func TestOnMailpit(t *testing.T) {
	t.Parallel()
	mailpit := outside.StartMailpit(t)
	send := func(n int, subject string) {
		for range n {
			mailpit.Send(t, "list@shop.example", subject)
		}
	}
	// While every mail is an offer, the mailbox's total equals the search's. Later it does not.
	send(3, "offer")
	offers := wantDraft(t, draft.Request{URL: mailpit.URL + "/api/v1/search?query=subject:offer"}, nil, "total: body.messages_count", "param: start", "key: item.ID")
	send(54, "offer")
	send(2, "news")
	wantRows(t, offers, nil, 57)
	wantRows(t, wantDraft(t, draft.Request{URL: mailpit.URL + "/api/v1/messages"}, nil, "items: body.messages"), nil, 59)

	for i, path := range []string{"/api/v1/messages", "/api/v1/search?query=to:buyer100@shop.example"} {
		wantLesson(t, draft.Request{URL: mailpit.URL + path}, nil,
			func(n int) params {
				return params{"order": fmt.Sprint("A-", 100*i+n), "to": fmt.Sprintf("buyer%d@shop.example", 100*i+n)}
			},
			params{"order": "A-9999", "to": "stranger@shop.example"},
			func(p params) { mailpit.Send(t, p["to"], "Receipt for "+p["order"]) })
	}
}

func TestOnMinIO(t *testing.T) {
	t.Parallel()
	minio := outside.StartMinIO(t)
	secrets := params{"AWS_ACCESS_KEY_ID": minio.AccessKey, "AWS_SECRET_ACCESS_KEY": minio.SecretKey}
	at := func(path string) draft.Request {
		return draft.Request{URL: minio.URL + path, AWS: "s3/us-east-1", Environ: []string{
			"READBACK_SECRET_AWS_ACCESS_KEY_ID=" + minio.AccessKey, "READBACK_SECRET_AWS_SECRET_ACCESS_KEY=" + minio.SecretKey,
		}}
	}
	minio.Put(t, "shop", "")
	// An export has a name of its own each time, so one that is made twice shows twice.
	exports := 0
	wantLesson(t, at("/shop?list-type=2&prefix=exports/"), secrets,
		func(n int) params { return params{"order": fmt.Sprint("A-", n+17), "bytes": fmt.Sprint(700 + n)} },
		params{"order": "A-9999", "bytes": "1"},
		func(p params) {
			var size int
			must.Get(fmt.Sscan(p["bytes"], &size))
			exports++
			minio.Put(t, fmt.Sprintf("shop/exports/%s/%d.csv", p["order"], exports), strings.Repeat("x", size))
		})
	wantRows(t, wantDraft(t, at("/shop?list-type=2"), secrets, "param: continuation-token", "lists: [ListBucketResult.Contents]", "key: item.Key"), secrets, exports)
	wantRows(t, wantDraft(t, at("/shop?list-type=2&max-keys=3"), secrets, "on 3 pages"), secrets, exports)
	wantRows(t, wantDraft(t, at("/shop?max-keys=3"), secrets, "param: marker", "on 3 pages"), secrets, exports)
	wantRows(t, wantDraft(t, at("/shop?list-type=2&prefix=exports/A-17/"), secrets, "Read 1 row"), secrets, 1)
}
