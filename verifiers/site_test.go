package verifiers_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

// secret needs escaping in a URL, in JSON and in HTML. Every spelling of it begins with secretHead.
const (
	secretHead = "hunter2hunter2"
	secret     = secretHead + `/+ &"é`
)

// site is a source that answers by request URI.
type site map[string]http.HandlerFunc

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler, ok := s[r.URL.RequestURI()]; ok {
		handler(w, r)
		return
	}
	http.Error(w, "not expected: "+r.URL.RequestURI(), http.StatusTeapot)
}

// reply answers with a status, a body and headers written as "Name: value". $SELF in them is the site's origin.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		self := strings.NewReplacer("$SELF", "http://"+r.Host)
		for _, header := range headers {
			name, value, _ := strings.Cut(self.Replace(header), ": ")
			w.Header()[name] = append(w.Header()[name], value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, self.Replace(body))
	}
}

func ok(body string, headers ...string) http.HandlerFunc {
	return reply(http.StatusOK, body, headers...)
}

func serve(tb testing.TB, handler http.Handler) string {
	tb.Helper()
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

func newVerifier(tb testing.TB, config verifiers.Config) *verifiers.Verifier {
	tb.Helper()
	if config.Getenv == nil {
		config.Getenv = func(name string) string { return map[string]string{"READBACK_SECRET_KEY": secret}[name] }
	}
	v := verifiers.New(config)
	tb.Cleanup(v.Close)
	return v
}

func parse(tb testing.TB, format string, args ...any) *contract.Contract {
	tb.Helper()
	c, err := rungs.Format.Parse("test.yaml", fmt.Appendf(nil, "name: test\n"+format, args...))
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

// single is a contract with one source, s. keys are further keys of its http rung.
func single(tb testing.TB, url, keys string) *contract.Contract {
	tb.Helper()
	return parse(tb, "sources: {s: {http: {url: %q, %s}}}\nchecks: [{name: any, expect: size(s) >= 0}]", url, keys)
}

var noFacts = contract.Facts{Key: "k", Params: []byte("{}")}

func readSingle(tb testing.TB, url, keys string) readback.Evidence {
	tb.Helper()
	return newVerifier(tb, verifiers.Config{}).Read(tb.Context(), single(tb, url, keys), noFacts)[0]
}

// outcome is a source's value or, with a reason, a part of its detail.
type outcome struct {
	reason readback.Reason
	text   string
}

func value(json string) outcome { return outcome{text: json} }

func (want outcome) check(tb testing.TB, got readback.Evidence) {
	tb.Helper()
	right := got.Resolved && string(got.Value) == want.text
	if want.reason != "" {
		right = !got.Resolved && got.Value == nil && strings.Contains(got.Detail, want.text)
	}
	if !right || got.Reason != want.reason {
		tb.Errorf("got %s %.300s%s\nwant %s %s", cmp.Or(got.Reason, "resolved"), got.Value, got.Detail, cmp.Or(want.reason, "resolved"), want.text)
	}
	if all := got.Location + got.Detail + string(got.Value); strings.Contains(all, secretHead[:8]) {
		tb.Errorf("the secret leaked: %s", all)
	}
}
