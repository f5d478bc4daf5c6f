package coding

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/verifiers/command"
	"github.com/readback/readback/verifiers/git"
)

// maxFinding keeps a finding short enough for an agent to be given it whole.
const maxFinding = 3000

// Open opens a new run on the repository at top.
func Open(ctx context.Context, server client.API, contract, top string, versions readback.Versions) (readback.Run, error) {
	params, err := json.Marshal(map[string]string{"repo": top})
	if err != nil {
		return readback.Run{}, err
	}
	return server.Open(ctx, readback.Opening{Contract: contract, Key: uuid.NewString(), Params: params, Versions: versions})
}

// Repository gives what a run's git source read, if the run shows it.
func Repository(ctx context.Context, server client.API, id readback.RunID, sources []readback.Evidence) (repo git.Value, shown bool) {
	for _, e := range sources {
		if e.Rung == git.Name {
			return repo, decode(ctx, server, id, e, &repo)
		}
	}
	return repo, false
}

// Finding says what a finished run found, in words that follow its verdict, and then which tests failed and why, if the run shows that.
func Finding(ctx context.Context, server client.API, run readback.Run) string {
	var lines []string
	run.Checks = slices.Clone(run.Checks)
	for _, e := range run.Sources {
		var tests struct{ Summary string }
		if e.Rung == command.Name && decode(ctx, server, run.ID, e, &tests) {
			lines = append(lines, strings.Split(strings.TrimSpace(tests.Summary), "\n")...)
			summarised := regexp.MustCompile(`^` + regexp.QuoteMeta(e.Name) + `\.(broken|vanished|new_failing|to_review) == \[\]$`)
			for i, check := range run.Checks {
				if summarised.MatchString(check.Expect) {
					run.Checks[i].Detail = "see below"
				}
			}
		}
	}
	first := say.Finding(&run)
	if verdict, rest, found := strings.Cut(first, ": "); found && strings.EqualFold(verdict, run.Verdict.String()) {
		first = rest
	}
	lines = slices.Insert(lines, 0, first)
	for i, line := range lines {
		lines[i] = say.Clip(say.Plain(strings.ReplaceAll(line, "\t", "  ")), maxFinding/5)
	}
	return say.Clip(strings.Join(lines, "\n"), maxFinding)
}

// decode fetches a value that is too large to be in the run.
func decode(ctx context.Context, server client.API, id readback.RunID, e readback.Evidence, into any) bool {
	if e.Value == nil && e.Digest != "" {
		e.Value, _ = server.Bytes(ctx, http.MethodGet, client.RunPath(id, "/evidence/"+url.PathEscape(e.Name)), nil) // then nothing is shown
	}
	return e.Resolved && json.Unmarshal(e.Value, into) == nil
}
