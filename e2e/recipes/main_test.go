// Package recipes tests each recipe, as init writes it, against a stand-in for its service.
package recipes

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/standin/calendar"
	"github.com/readback/readback/internal/testkit/standin/github"
	"github.com/readback/readback/internal/testkit/standin/pocketsmith"
	"github.com/readback/readback/internal/testkit/standin/rest"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type object = rest.Object

func getenv(name string) string {
	return map[string]string{
		"GITHUB": github.Token, "FORGE": github.Token, "POCKETSMITH": pocketsmith.Key, "PAY": world.ReadKey, "GOOGLE_CLIENT_ID": calendar.ClientID,
		"GOOGLE_CLIENT_SECRET": calendar.ClientSecret, "GOOGLE_REFRESH_TOKEN": calendar.RefreshToken,
	}[strings.TrimPrefix(name, "READBACK_SECRET_")]
}

func withSecrets(c *server.Config) { c.Verifiers.Getenv = getenv }

func encode(t *testing.T, v any) json.RawMessage {
	t.Helper()
	text, err := json.Marshal(v)
	must.OK(t, err)
	return text
}

type standIn interface {
	http.Handler
	Writes() []string
}

// render gives a recipe's files with every service at the stand-in, which must see no write.
func render(t *testing.T, name string, s standIn) []examples.File {
	t.Helper()
	site := httptest.NewServer(s)
	t.Cleanup(func() {
		site.Close()
		if writes := s.Writes(); len(writes) > 0 {
			t.Errorf("the stand-in was sent %v", writes)
		}
	})
	recipe, err := examples.Find(name)
	must.OK(t, err)
	bases := map[string]string{}
	for _, service := range recipe.Services {
		bases[service.Name] = site.URL
	}
	files, err := recipe.Render(bases)
	must.OK(t, err)
	for _, f := range files {
		if strings.Contains(string(f.Text), "https://") {
			t.Fatalf("%s still names an outside address", f.Name)
		}
	}
	return files
}

// A run is judged on one reading, with no server.
type run struct {
	*testing.T
	contract *contract.Contract
	verifier *verifiers.Verifier
	facts    contract.Facts
}

func open(t *testing.T, file examples.File, params any, options ...func(*verifiers.Config)) *run {
	t.Helper()
	config := verifiers.Config{Getenv: getenv, Vault: secrets.Files(t.TempDir())}
	for _, option := range options {
		option(&config)
	}
	c, err := rungs.Format.Parse(file.Name, file.Text)
	must.OK(t, err)
	r := &run{T: t, contract: c, verifier: verifiers.New(config)}
	t.Cleanup(r.verifier.Close)
	r.facts.OpenedAt = opened
	r.facts.Params, err = c.Params(encode(t, params))
	must.OK(t, err)
	r.facts.Before = r.verifier.ReadBefore(t.Context(), c, r.facts)
	r.facts.Claim = &readback.Claim{Status: readback.StatusDone}
	return r
}

var opened = time.Date(2026, 3, 2, 9, 0, 0, 5e8, time.UTC)

// want takes "VERIFIED", "REFUTED: a failing check", or "UNKNOWN: a source's reason or an unknown check".
func (r *run) want(want string) readback.Judgement {
	r.Helper()
	j := r.contract.Judge(r.facts, r.verifier.Read(r.Context(), r.contract, r.facts))
	found, details := []string{j.Verdict.String()}, ""
	for _, c := range j.Checks {
		if c.Result == readback.Fail || c.Result != readback.Pass && j.Verdict == readback.Unknown && c.Doubt != readback.DoubtError {
			found = append(found, j.Verdict.String()+": "+c.Name)
		}
		if c.Result != readback.Pass {
			details += "\n" + c.Name + ": " + c.Detail
		}
	}
	for _, e := range j.Sources {
		if !e.Resolved {
			found, details = append(found, j.Verdict.String()+": "+string(e.Reason)), details+"\n"+e.Name+": "+e.Detail
		}
	}
	if !slices.Contains(found, want) {
		r.Errorf("got %q, want %s%s", found, want, details)
	}
	return j
}

// catchesFaults needs each declared fault to apply to the verified evidence, and to refute it.
func (r *run) catchesFaults() {
	r.Helper()
	verified := r.want("VERIFIED")
	if len(r.contract.Faults()) == 0 {
		r.Error("there are no faults")
	}
	for _, fault := range r.contract.Faults() {
		sources := slices.Clone(verified.Sources)
		e := &sources[slices.IndexFunc(sources, func(e readback.Evidence) bool { return e.Name == fault.Source })]
		var err error
		if e.Value, _, err = fault.Apply(r.facts, e.Value); err != nil {
			r.Errorf("%s: %v", fault.Name, err)
		} else if j := r.contract.Judge(r.facts, sources); j.Verdict != readback.Refuted {
			r.Errorf("%s gives %s", fault.Name, j.Verdict)
		}
	}
}

func TestRecipesNameTheirSecrets(t *testing.T) {
	secret := regexp.MustCompile(`\$\{secret:(\w+)}`)
	for _, recipe := range examples.Recipes() {
		files, err := recipe.Render(nil)
		must.OK(t, err)
		var used, named []string
		for _, f := range files {
			_, err := rungs.Format.Parse(f.Name, f.Text)
			must.OK(t, err)
			for _, match := range secret.FindAllStringSubmatch(string(f.Text), -1) {
				used = append(used, match[1])
			}
		}
		for _, s := range recipe.Secrets {
			named = append(named, s.Name)
		}
		slices.Sort(used)
		if slices.Sort(named); !slices.Equal(slices.Compact(used), named) {
			t.Errorf("%s uses %v and names %v", recipe.Name, used, named)
		}
	}
}
