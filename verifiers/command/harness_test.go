package command_test

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

// recipe gives the code recipe with other keys in its command source, beside `in`.
func recipe(keys string) string {
	text := string(must.Get(os.ReadFile("../../examples/code.yaml")))
	return regexp.MustCompile(`(?s)    command:\n.*\nchecks:`).ReplaceAllLiteralString(text, "    command: {in: repo, "+keys+"}\nchecks:")
}

// A desk is a repository, with a verifier that may run commands in it.
type desk struct {
	gittest.Repo
	verifier *verifiers.Verifier
	contract *contract.Contract
	params   []byte
	cacheDir string
}

func newDesk(t *testing.T, text string, config verifiers.Config, files ...string) *desk {
	must.BeLong(t)
	d := &desk{Repo: gittest.New(t, files...), contract: must.Get(rungs.Format.Parse("code.yaml", []byte(text)))}
	d.cacheDir = t.TempDir()
	config.FileRoots, config.CacheDir = []string{d.Dir}, d.cacheDir
	if config.AllowCommands == nil {
		config.AllowCommands = config.FileRoots
	}
	d.verifier, d.params = verifiers.New(config), must.Get(json.Marshal(map[string]string{"repo": d.Dir}))
	t.Cleanup(d.verifier.Close)
	return d
}

// A verdict is a judgement, with the value of the source tests.
type verdict struct {
	readback.Judgement
	evidence readback.Evidence
	value    struct {
		Tree, Summary, Output string
		ExitStatus            int `json:"exit_status"`
		Passed                []string
		Flaky, Fixed          []struct{ Name string }
	}
}

func (v verdict) said() string { return v.value.Summary + v.evidence.Detail }

// open opens a run as a worker does, and gives the way to claim it.
func (d *desk) open(t *testing.T) (claim func() verdict) {
	time.Sleep(30 * time.Millisecond) // what is installed just before an opening counts as installed after it
	facts := contract.Facts{Key: "k", Params: d.params, OpenedAt: time.Now(), Opening: true}
	start := d.verifier.Read(t.Context(), d.contract, facts)
	facts.Opening, facts.Before, facts.Claim = false, d.contract.Before(start), &readback.Claim{Status: readback.StatusDone}
	return func() (v verdict) {
		v.Judgement = d.contract.JudgeRun(facts, contract.Opening{Sources: start}, d.verifier.Read(t.Context(), d.contract, facts))
		if v.evidence = v.Sources[len(v.Sources)-1]; v.evidence.Resolved {
			must.OK(t, json.Unmarshal(v.evidence.Value, &v.value))
		}
		return v
	}
}
