// Package packages tests the Python and TypeScript packages. The agents in testdata make the assertions.
package packages

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

var installed = flag.Bool("installed", false, "build and install the packages, and use them with OpenTelemetry; scripts/test-agents has what that needs")

func TestMain(m *testing.M) { testkit.Main(m) }

func TestPackages(t *testing.T) {
	s := newSite(t)
	t.Run("Python", s.python)
	t.Run("TypeScript", s.typeScript)
	if *installed {
		t.Run("Python from a wheel", s.pythonInstalled)
		t.Run("TypeScript from a tarball", s.typeScriptInstalled)
	}
}

// A site has jobs whose state an agent sets, contracts that want it to be "done", and a model.
type site struct {
	*servertest.Server
	world  string
	agents int
}

func newSite(t *testing.T) *site {
	var states sync.Map
	world := http.NewServeMux()
	world.HandleFunc("POST /jobs/{job}/{state}", func(_ http.ResponseWriter, r *http.Request) { states.Store(r.PathValue("job"), r.PathValue("state")) })
	world.HandleFunc("GET /jobs/{job}", func(w http.ResponseWriter, r *http.Request) {
		state, _ := states.LoadOrStore(r.PathValue("job"), "new")
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"state": %q}`, state)
	})
	world.HandleFunc("POST /model/{tool}/chat/completions", model)
	s := &site{Server: servertest.Start(t), world: serve(t, world)}
	for name, settings := range map[string]string{
		"job": "output: {count: int}", "mend": "attempts: 3", "watched": `forbid: ["delete_*"]`, "private": `forbid: ["delete_*"], sensitive: true`,
	} {
		s.Apply(t, fmt.Appendf(nil, `{name: %s, %s, settle: 0s, within: 0s, params: {job: string},
			sources: {job: {http: {url: "%s/jobs/{job}"}}}, checks: [{name: finished, expect: "job.state == 'done'"}]}`, name, settings, s.world))
	}
	return s
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// model calls the tool that its address names, and is done once it has the result.
func model(w http.ResponseWriter, r *http.Request) {
	message, stop := fmt.Sprintf(`"content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":%q,"arguments":"{}"}}]`, r.PathValue("tool")), "tool_calls"
	if bytes.Contains(must.Get(io.ReadAll(r.Body)), []byte(`"tool_call_id"`)) {
		message, stop = `"content":"Done."`, "stop"
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":%q,"model":"m-2","usage":{"prompt_tokens":11,"completion_tokens":7,"total_tokens":18},
		"choices":[{"index":0,"finish_reason":%[1]q,"message":{"role":"assistant",%s}}]}`, stop, message)
}

// badProxy stands before the server. Under /flaky it refuses a request with 503 and with 429, then loses its reply, and then lets one through.
// Under /spanless it takes no spans, and under /moved it redirects.
func (s *site) badProxy() http.Handler {
	server := httputil.NewSingleHostReverseProxy(must.Get(url.Parse(s.URL)))
	var mu sync.Mutex
	tries := map[string]int{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fault, path, _ := strings.Cut(r.URL.Path[1:], "/")
		r.URL.Path = "/" + path
		mu.Lock()
		tries[fault+path]++
		try := tries[fault+path] % 4
		mu.Unlock()
		switch {
		case fault == "moved":
			http.Redirect(w, r, s.URL+r.URL.Path, http.StatusTemporaryRedirect)
		case fault == "flaky" && try == 1, fault == "spanless" && path == "v1/traces":
			w.WriteHeader(http.StatusServiceUnavailable)
		case fault == "flaky" && try == 2:
			w.WriteHeader(http.StatusTooManyRequests)
		case fault == "flaky" && try == 3:
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			server.ServeHTTP(w, r)
		}
	})
}

// work runs an agent with a token of its own, and with nothing else of our environment.
func (s *site) work(t *testing.T, dir string, program ...string) {
	t.Helper()
	s.agents++
	agent := exec.CommandContext(t.Context(), program[0], program[1:]...)
	agent.Dir, agent.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "READBACK_URL=" + s.URL, "READBACK_TOKEN=" + s.Token(t, fmt.Sprint("agent-", s.agents), readback.RoleAgent).Token,
		"ADMIN_TOKEN=" + s.AdminToken, "WORLD=" + s.world, "PROXY=" + serve(t, s.badProxy()), "OTEL_METRICS_EXPORTER=none", "OTEL_LOGS_EXPORTER=none",
	}
	if out, err := agent.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("all held")) {
		t.Errorf("%s: %v\n%s", program, err, out)
	}
}

func run(t *testing.T, dir string, program ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program[0], program[1:]...)
	command.Dir = dir
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// folderOf gives a new folder with the contents of the others.
func folderOf(t *testing.T, folders ...string) string {
	dir := t.TempDir()
	for _, folder := range folders {
		must.OK(t, os.CopyFS(dir, os.DirFS(folder)))
	}
	return dir
}
