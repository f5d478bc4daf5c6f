package teach_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/internal/authoring/teach"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers"
)

type params = map[string]string

// world serves the JSON that it was last given.
type world struct {
	URL  string
	body atomic.Pointer[string]
}

func newWorld(t testing.TB, body string) *world {
	w := new(world)
	w.set(body)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, *w.body.Load()) }))
	t.Cleanup(server.Close)
	w.URL = server.URL + "/rows"
	return w
}

func (w *world) set(body string) { w.body.Store(&body) }

func taught(t testing.TB, r draft.Request, task func()) (teach.Learned, error) {
	t.Helper()
	d, err := draft.Open(verifiers.Config{}, r)
	must.OK(t, err)
	defer d.Close()
	return teach.Teach(t.Context(), teach.Lesson{Params: r.Params}, teach.FromAddress(d, nil), func(context.Context, teach.Reading) error {
		task()
		return nil
	})
}

// run judges work as a server would: with a reading at opening, and one after the claim.
func run(t *testing.T, text string, with params, secrets params, work func()) readback.Judgement {
	t.Helper()
	c, facts, err := draft.Compile(nil, []byte(text), with)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	v := verifiers.New(verifiers.Config{Getenv: func(name string) string { return secrets[strings.TrimPrefix(name, "READBACK_SECRET_")] }})
	defer v.Close()
	return must.Get(v.Try(t.Context(), c, facts, readback.Claim{Status: readback.StatusDone}, func() error {
		work()
		return nil
	}))
}

// Each lesson is tried with other params, from another start.
func TestLessons(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, after string
		params, later params
		start         string
		right, wrong  []string
		misses        string
	}{
		"a row among other people's": {
			before: `[{"id":1,"order":"A-1","amount":1200,"status":"succeeded"}]`,
			after:  `[{"id":1,"order":"A-1","amount":1200,"status":"disputed"},{"id":2,"order":"B-9","amount":1200,"status":"failed"},{"id":3,"order":"A-17","amount":1200,"status":"succeeded","fee":3}]`,
			params: params{"order": "A-17", "cents": "1200"}, later: params{"order": "C-2", "cents": "5"},
			start: `[{"id":1,"order":"C-2","amount":5,"status":"succeeded"}]`,
			right: []string{`[{"id":1,"order":"C-2","amount":5,"status":"succeeded"},{"id":7,"order":"C-2","amount":5,"status":"succeeded"},{"id":8,"order":"D","amount":5,"status":"x"}]`},
			wrong: []string{
				`[{"id":7,"order":"C-2","amount":6,"status":"succeeded"}]`, `[{"id":7,"order":"C-2","amount":5,"status":"failed"}]`, `[{"id":7,"order":"C-3","amount":5,"status":"succeeded"}]`,
				`[{"id":7,"order":"C-2","amount":5,"status":"succeeded"},{"id":8,"order":"C-2","amount":1,"status":"succeeded"}]`,
			},
			misses: "other fields of rows: fee",
		},
		"an amount picks out no row": {
			before: `[]`, after: `[{"id":"a","sum":"$12.50"}]`, params: params{"sum": "12.5"}, later: params{"sum": "1000"}, start: `[]`,
			right: []string{`[{"id":"b","sum":"$1,000.00"}]`},
			wrong: []string{`[{"id":"b","sum":"$100.00"}]`, `[{"id":"b","sum":"$1,000.00"},{"id":"c","sum":"$2.00"}]`},
		},
		"a value inside a text": {
			before: `[]`, after: `[{"id":1,"subject":"Ann's receipt for A-17, sent 09:30"}]`, params: params{"order": "A-17"}, later: params{"order": "B-1"}, start: `[]`,
			right: []string{`[{"id":2,"subject":"Bob's receipt for B-1, sent 11:45"}]`},
			wrong: []string{`[{"id":2,"subject":"Bob's receipt for B-10, sent 11:45"}]`, `[{"id":2,"subject":"Bob's receipt for AB-1, sent 11:45"}]`},
		},
		"two values in one element of a list": {
			before: `[]`, after: `[{"id":1,"lines":[{"sku":"pen","n":40},{"sku":"fee","n":1}]}]`, params: params{"sku": "pen", "n": "40"}, later: params{"sku": "ink", "n": "2"}, start: `[]`,
			right: []string{`[{"id":2,"lines":[{"sku":"fee","n":1},{"sku":"ink","n":2}]}]`},
			wrong: []string{`[{"id":2,"lines":[{"sku":"ink","n":3},{"sku":"pen","n":2}]}]`, `[{"id":2,"lines":[{"sku":"ink","n":2},{"sku":"pen","n":2},{"sku":"fee","n":1}]}]`},
		},
		"a mail to one more": {
			before: `[]`, after: `[{"ID":"a","Subject":"A-17","Snippet":"Hi","To":[{"Address":"ann@x"}],"Cc":null,"Bcc":[],"Tags":[]}]`,
			params: params{"order": "A-17", "to": "ann@x"}, later: params{"order": "B", "to": "bob@x"}, start: `[]`,
			right: []string{`[{"ID":"b","Subject":"B","Snippet":"Ho","To":[{"Address":"bob@x"}],"Cc":null,"Bcc":[],"Tags":["new"]}]`},
			wrong: []string{
				`[{"ID":"b","Subject":"B","Snippet":"Ho","To":[{"Address":"bob@x"},{"Address":"eve@x"}],"Cc":null,"Bcc":[]}]`,
				`[{"ID":"b","Subject":"B","Snippet":"Ho","To":[{"Address":"bob@x"}],"Cc":[{"Address":"eve@x"}],"Bcc":[]}]`,
				`[{"ID":"b","Subject":"B","Snippet":"Ho","To":[{"Address":"bob@x"}],"Cc":null,"Bcc":[{"Address":"eve@x"}]}]`,
			},
			misses: "other fields of rows: Snippet, Tags",
		},
		"two mails, and one to one more": {
			before: `[]`, after: `[{"id":1,"order":"A-17","zz":"p","mail":{"to":["ann@x"],"cc":""}},{"id":2,"order":"A-17","zz":"q","mail":{"to":["ann@x"],"cc":""}}]`,
			params: params{"order": "A-17", "to": "ann@x"}, later: params{"order": "B", "to": "bob@x"}, start: `[]`,
			right: []string{`[{"id":3,"order":"B","zz":"r","mail":{"to":["bob@x"],"cc":""}},{"id":4,"order":"B","zz":"s","mail":{"to":["bob@x"],"cc":""}}]`},
			wrong: []string{
				`[{"id":3,"order":"B","zz":"r","mail":{"to":["bob@x"],"cc":""}},{"id":4,"order":"B","zz":"s","mail":{"to":["bob@x","eve@x"],"cc":""}}]`,
				`[{"id":3,"order":"B","zz":"r","mail":{"to":["bob@x"],"cc":""}},{"id":4,"order":"B","zz":"s","mail":{"to":["bob@x"],"cc":"eve@x"}}]`,
			},
			misses: "An entry of mail.to or mail.cc that rows does not show",
		},
		"a mail with no key, to one more": {
			before: `[]`, after: `[{"order":"A-17","zz":"p","to":["ann@x"]}]`, params: params{"order": "A-17", "to": "ann@x"}, later: params{"order": "B", "to": "bob@x"}, start: `[]`,
			right: []string{`[{"order":"B","zz":"q","to":["bob@x"]}]`},
			wrong: []string{`[{"order":"B","zz":"q","to":["bob@x","eve@x"]}]`},
		},
		"a label among others": {
			before: `[{"id":5,"number":41,"zz":"p","labels":[]}]`, after: `[{"id":5,"number":41,"zz":"p","labels":[{"id":41,"name":"bug"}]}]`,
			params: params{"number": "41", "label": "bug"}, later: params{"number": "42", "label": "ui"}, start: `[{"id":6,"number":42,"zz":"q","labels":[{"name":"old"}]}]`,
			right: []string{`[{"id":6,"number":42,"zz":"q","labels":[{"name":"old"},{"name":"ui"}]}]`},
			wrong: []string{`[{"id":6,"number":42,"zz":"q","labels":[{"name":"ui"}]}]`, `[{"id":6,"number":42,"zz":"q","labels":[{"name":"old"},{"name":"ui"},{"name":"bug"}]}]`},
		},
		"a row that changes": {
			before: `[{"id":5,"number":41,"state":"open","closed_at":null,"updated_at":"a1","comments":2},{"id":6,"number":42,"state":"open","closed_at":null,"updated_at":"a1","comments":0}]`,
			after:  `[{"id":5,"number":41,"state":"closed","closed_at":"2027-01-02T10:00:00Z","updated_at":"a2","comments":3},{"id":6,"number":42,"state":"open","closed_at":null,"updated_at":"a3","comments":0}]`,
			params: params{"number": "41"}, later: params{"number": "42"}, start: `[{"id":6,"number":42,"state":"open","closed_at":null,"comments":0}]`,
			right: []string{`[{"id":6,"number":42,"state":"closed","closed_at":"2027-05-05T10:00:00Z","comments":1}]`},
			wrong: []string{`[{"id":6,"number":42,"state":"open","closed_at":null,"comments":1}]`, `[{"id":6,"number":42,"state":"closed","closed_at":"2027-05-05T10:00:00Z","comments":2}]`},
		},
		"a transfer": {
			before: `[{"id":"ann","balance":900},{"id":"bob","balance":10}]`, after: `[{"id":"ann","balance":650},{"id":"bob","balance":260}]`,
			params: params{"from": "ann", "to": "bob", "cents": "250"}, later: params{"from": "bob", "to": "ann", "cents": "7"},
			start: `[{"id":"ann","balance":50},{"id":"bob","balance":20}]`,
			right: []string{`[{"id":"ann","balance":57},{"id":"bob","balance":13}]`},
			wrong: []string{`[{"id":"ann","balance":64},{"id":"bob","balance":6}]`, `[{"id":"ann","balance":57},{"id":"bob","balance":20}]`, `[{"id":"ann","balance":43},{"id":"bob","balance":27}]`},
		},
		"a row that goes": {
			before: `[{"id":1,"name":"old"},{"id":2,"name":"new"}]`, after: `[{"id":2,"name":"new"}]`, params: params{"name": "old"}, later: params{"name": "b"},
			start: `[{"id":1,"name":"a"},{"id":2,"name":"b"},{"id":3,"name":"c"}]`,
			right: []string{`[{"id":1,"name":"a"},{"id":3,"name":"c"}]`},
			wrong: []string{`[{"id":1,"name":"a"}]`, `[{"id":1,"name":"a"},{"id":2,"name":"b"}]`, `[]`},
		},
		"two rows for one task": {
			before: `[]`, after: `[{"id":1,"ref":"T-1","type":"debit","cents":90},{"id":2,"ref":"T-1","type":"credit","cents":90}]`,
			params: params{"ref": "T-1", "cents": "90"}, later: params{"ref": "T-2", "cents": "4"}, start: `[]`,
			right: []string{`[{"id":4,"ref":"T-2","type":"credit","cents":4},{"id":3,"ref":"T-2","type":"debit","cents":4}]`},
			wrong: []string{`[{"id":3,"ref":"T-2","type":"debit","cents":4},{"id":4,"ref":"T-2","type":"debit","cents":4}]`, `[{"id":3,"ref":"T-2","type":"debit","cents":4}]`},
		},
		"rows with no key": {
			before: `[{"order":"A","n":1}]`, after: `[{"order":"A","n":1},{"order":"it's \"B\"","n":30}]`, params: params{"order": `it's "B"`, "n": "30"}, later: params{"order": "A", "n": "1"},
			start: `[{"order":"A","n":1}]`,
			right: []string{`[{"order":"A","n":1},{"order":"A","n":1}]`},
			wrong: []string{`[{"order":"A","n":1},{"order":"A","n":2}]`, `[{"order":"A","n":1},{"order":"A","n":1},{"order":"A","n":1}]`},
		},
		"a row with no key that changes": {
			before: `[{"order":"A","status":"open"}]`, after: `[{"order":"A","status":"paid"}]`, params: params{"order": "A"}, later: params{"order": "B"},
			start: `[{"order":"B","status":"open"}]`,
			right: []string{`[{"order":"B","status":"paid"}]`},
			wrong: []string{`[{"order":"B","status":"void"}]`, `[{"order":"B","status":"open"},{"order":"B","status":"paid"}]`},
		},
		"one thing": {
			before: `{"id":1,"plan":"free","paid":false,"a.b":{"in":"x"}}`, after: `{"id":1,"plan":"team-5","paid":true,"a.b":{"in":"y"}}`,
			params: params{"plan": "team-5"}, later: params{"plan": "solo"}, start: `{"id":1,"plan":"free","paid":false,"a.b":{"in":"x"}}`,
			right: []string{`{"id":1,"plan":"solo","paid":true,"a.b":{"in":"y"}}`},
			wrong: []string{`{"id":1,"plan":"team-5","paid":true,"a.b":{"in":"y"}}`, `{"id":1,"plan":"solo","paid":false,"a.b":{"in":"y"}}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.before)
			learned, err := taught(t, draft.Request{URL: w.URL, Params: c.params}, func() { w.set(c.after) })
			must.OK(t, err)
			if !learned.Sound() || len(learned.Negatives) == 0 || !strings.Contains(strings.Join(learned.Misses, "\n"), c.misses) {
				t.Errorf("%+v", learned)
			}
			for want, ends := range map[readback.Verdict][]string{readback.Verified: c.right, readback.Refuted: append(c.wrong, c.start)} {
				for _, end := range ends {
					w.set(c.start)
					if j := run(t, learned.Contract, c.later, nil, func() { w.set(end) }); j.Verdict != want {
						t.Errorf("%s is %s, want %s: %+v\n%s", end, j.Verdict, want, j.Checks, learned.Contract)
					}
				}
			}
		})
	}
}

func TestAListThatMayGoOnIsNotDeclaredWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `[]`)
	learned, err := taught(t, draft.Request{URL: w.URL, Params: params{"order": "A-17", "to": "ann@x"}}, func() { w.set(`[{"id":1,"order":"A-17","to":["ann@x"],"size":1,"to_cursor":"q"}]`) })
	must.OK(t, err)
	if strings.Contains(learned.Contract, "unpaged") || !learned.Sound() || !strings.Contains(strings.Join(learned.Misses, "\n"), "A further entry in to") {
		t.Errorf("%+v", learned)
	}
}

func TestAParamThatNothingShowsGetsThrough(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `[]`)
	learned, err := taught(t, draft.Request{URL: w.URL, Params: params{"order": "A-17", "cents": "1200"}}, func() { w.set(`[{"id":1,"order":"A-17"}]`) })
	must.OK(t, err)
	if last := learned.Negatives[len(learned.Negatives)-1]; learned.Sound() || last.Name != "wrong cents" || last.Verdict != readback.Verified {
		t.Errorf("%+v", learned)
	}
}

func TestLessonsThatAreRefused(t *testing.T) {
	t.Parallel()
	const one = `[{"id":1,"updated_at":"1"}]`
	for want, c := range map[string]struct {
		before, after string
		params        params
		// early says that nobody is asked to do the task.
		early bool
	}{
		"nothing changed":               {before: one, after: one},
		"nothing changed that":          {before: one, after: `[{"id":1,"updated_at":"2"}]`},
		"have the same value":           {params: params{"a": "7", "b": "7"}, early: true},
		"is empty":                      {params: params{"a": " "}, early: true},
		"cannot name a param":           {params: params{"a b": "7"}, early: true},
		"could point to further rows":   {before: `{"data":[{"id":1}],"zz":"abc"}`, early: true},
		"after the task: rows is unres": {before: one, after: `{"error":"down"}`},
	} {
		w, asked := newWorld(t, cmp.Or(c.before, one)), false
		_, err := taught(t, draft.Request{URL: w.URL, Params: c.params}, func() { asked = true; w.set(c.after) })
		if err == nil || !strings.Contains(err.Error(), want) || asked == c.early {
			t.Errorf("%s: got %v; asked: %t", want, err, asked)
		}
	}
}

func TestTeachWaitsForTheTasksOwnRow(t *testing.T) {
	t.Parallel()
	const other = `{"id":1,"order":"B-1"}`
	values := []string{`[]`, `[` + other + `]`, `[` + other + `,{"id":2,"order":"A-17"}]`}
	read := func(context.Context) (teach.Reading, error) {
		if len(values) == 0 {
			return teach.Reading{}, errors.New("it read on")
		}
		e := readback.Evidence{Name: "s", Rung: "http", Resolved: true, Whole: readback.BasisPlain, Value: []byte(values[0])}
		values = values[1:]
		return teach.Reading{Document: []byte("sources: {s: {http: {url: 'http://127.0.0.1/'}}}"), Evidence: []readback.Evidence{e}}, nil
	}
	learned, err := teach.Teach(t.Context(), teach.Lesson{Params: params{"order": "A-17"}, Within: time.Hour}, read, func(context.Context, teach.Reading) error { return nil })
	if err != nil || !strings.Contains(learned.Contract, "r.order == params.order") {
		t.Errorf("%v\n%s", err, learned.Contract)
	}
}

func TestTeachingFromAFileKeepsWhatItSays(t *testing.T) {
	t.Parallel()
	refunds, mails := newWorld(t, `[]`), newWorld(t, `[]`)
	text := fmt.Sprintf("\uFEFF# Ours.\r\nname: refund\r\nwithin: 5s\r\nsources:\r\n  refunds: {http: {url: '%s{?order}'}} # the first\r\n  mails: {http: {url: '%s'}}\r\n", refunds.URL, mails.URL)
	v, with := verifiers.New(verifiers.Config{}), params{"order": "17", "cents": "1200"}
	defer v.Close()
	read, err := teach.FromFile(v, nil, []byte(text), with)
	must.OK(t, err)
	learned, err := teach.Teach(t.Context(), teach.Lesson{Params: with}, read, func(context.Context, teach.Reading) error {
		refunds.set(`[{"id":1,"order":17,"amount":1200}]`)
		mails.set(`[{"id":1,"subject":"Refund of 1200 for 17"}]`)
		return nil
	})
	must.OK(t, err)
	for _, part := range []string{"# Ours.", "name: refund", "within: 5s", "# the first", "params: {cents: int, order: string}", "key: item.id", "right amount in refunds", "diff.mails.added"} {
		if !strings.Contains(learned.Contract, part) || !learned.Sound() {
			t.Fatalf("want %s in %+v", part, learned)
		}
	}
	for want, text := range map[string]string{"has checks": learned.Contract, "line 7: a second document": text + "---\nforbid: [charge]\n", "no `sources`": "name: refund"} {
		if _, err := teach.FromFile(v, nil, []byte(text), with); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnOperatorsAddressIsWrittenByItsName(t *testing.T) {
	t.Parallel()
	w, with := newWorld(t, `[]`), params{"order": "A-17"}
	config := verifiers.Config{Addresses: map[string]string{"shop": strings.TrimSuffix(w.URL, "/rows"), "other": strings.TrimSuffix(w.URL, "ws")}}
	for _, typed := range []string{w.URL, "${address:shop}/rows"} {
		w.set(`[]`)
		d, err := draft.Open(config, draft.Request{URL: typed, Params: with})
		must.OK(t, err)
		learned, err := teach.Teach(t.Context(), teach.Lesson{Params: with}, teach.FromAddress(d, config.Addresses), func(context.Context, teach.Reading) error {
			w.set(`[{"id":1,"order":"A-17"}]`)
			return nil
		})
		if d.Close(); err != nil || !strings.Contains(learned.Contract, "url: ${address:shop}/rows\n") {
			t.Errorf("%s: %v\n%s", typed, err, learned.Contract)
		}
	}
}
