package formats

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/backup"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/audit"
	"github.com/readback/readback/receipts/pack"
)

// expected is what a version answered when it was kept.
type expected struct {
	Note string `json:"note"`
	// At is the time by the server's clock.
	At      time.Time `json:"at"`
	Agent   string    `json:"agent_token"`
	Revoked string    `json:"revoked_token"`
	// Reader is an admin's token that may read the sensitive run.
	Reader string `json:"reader_token"`
	// Key is the log's first. Earlier is a checkpoint that it signed, and Checkpoint the last one.
	Key        string `json:"public_key"`
	Earlier    string `json:"earlier_checkpoint"`
	Checkpoint string `json:"checkpoint"`
	// Runs names those of the receipt and the pack.
	Runs    map[string]readback.RunID `json:"runs"`
	Audit   logCounts                 `json:"audit"`
	Answers []answer                  `json:"answers"`
}

type logCounts struct {
	Runs      int `json:"runs"`
	Receipts  int `json:"receipts"`
	Decisions int `json:"decisions"`
	Rotations int `json:"rotations"`
}

// An answer has a digest where the bytes are signed or attested. Elsewhere it has JSON, to which later versions may add.
type answer struct {
	Path   string          `json:"path"`
	Digest string          `json:"sha256,omitempty"`
	JSON   json.RawMessage `json:"json,omitempty"`
}

func answerOf(path string, body []byte) answer {
	for _, exact := range []string{"/receipt", "/subject", "/evidence/", "/public-key", "/contracts/", "/rotations"} {
		if strings.Contains(path, exact) {
			return answer{Path: path, Digest: fmt.Sprintf("%x", sha256.Sum256(body))}
		}
	}
	return answer{Path: path, JSON: body}
}

// wording is composed when it is asked for, and may be improved.
var wording = map[string]bool{"label": true, "missing": true}

// missing says where got lacks something of want.
func missing(at string, got, want any) (places []string) {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for key, value := range want {
			if !wording[key] {
				places = append(places, missing(at+"."+key, got[key], value)...)
			}
		}
	case []any:
		got, _ := got.([]any)
		if len(got) != len(want) {
			return []string{fmt.Sprintf("%s has %d items, not %d", at, len(got), len(want))}
		}
		for i := range want {
			places = append(places, missing(fmt.Sprintf("%s[%d]", at, i), got[i], want[i])...)
		}
	default:
		// Tokens that no span states were once given as 0.
		if unstated := got == nil && want == json.Number("0") && strings.HasSuffix(at, "put_tokens"); got != want && !unstated {
			return []string{fmt.Sprintf("%s is %v, not %v", at, got, want)}
		}
	}
	return places
}

func decode(t *testing.T, data []byte) (value any) {
	if data != nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		must.OK(t, decoder.Decode(&value))
	}
	return value
}

func get(t *testing.T, by client.API, path string) []byte {
	t.Helper()
	body, err := by.Bytes(t.Context(), http.MethodGet, path, nil)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return body
}

// audit checks the log against both checkpoints.
func (e expected) audit(t *testing.T, admin client.API) (counts logCounts) {
	t.Helper()
	for _, earlier := range []string{e.Earlier, e.Checkpoint} {
		found, err := audit.Audit{Key: []byte(e.Key), Earlier: []byte(earlier)}.CheckServer(t.Context(), admin)
		must.OK(t, err)
		counts = logCounts{found.Runs, found.Receipts, found.Decisions, found.Rotations}
	}
	return counts
}

// restoreAdmin is the token that the first start after a restore adds to the list.
var restoreAdmin = regexp.MustCompile(`\{"name":"admin-2",[^{}]*\},`)

// checkAnswers changes nothing, unless an old key fails to find its run.
func (e expected) checkAnswers(t *testing.T, s *servertest.Server) {
	agent := client.API{URL: s.URL, Token: e.Agent}
	if _, err := agent.Claim(t.Context(), claimOf("order", "verified"), servertest.Patience); err != nil {
		t.Errorf("sending an old claim again: %v", err)
	}
	_, err := client.API{URL: s.URL, Token: e.Revoked}.Claim(t.Context(), claimOf("order", "new"), 0)
	if problem, ok := errors.AsType[*readback.Problem](err); !ok || problem.Status != http.StatusUnauthorized {
		t.Errorf("a revoked token gets %v", err)
	}
	for _, want := range e.Answers {
		body := get(t, client.API{URL: s.URL, Token: e.Reader}, want.Path)
		got := answerOf(want.Path, restoreAdmin.ReplaceAll(body, nil))
		if places := missing("", decode(t, got.JSON), decode(t, want.JSON)); got.Digest != want.Digest || len(places) > 0 {
			t.Errorf("%s has changed: %s", want.Path, strings.Join(places, "; "))
		}
	}
	if got := e.audit(t, s.Admin); got != e.Audit {
		t.Errorf("the audit finds %+v, not %+v", got, e.Audit)
	}
}

func (e expected) packOf(t *testing.T, s *servertest.Server, id readback.RunID) *pack.Report {
	t.Helper()
	found, err := pack.Verify(get(t, s.Admin, client.RunPath(id, "/pack")), pack.Trust{Key: []byte(e.Key)})
	must.OK(t, err)
	return found
}

// checkGoesOn has the open run finish, and the monitor compare with its old baseline.
func (e expected) checkGoesOn(t *testing.T, s *servertest.Server) {
	// The shop had the order as paid from the start, which only some versions' contracts accept.
	run := s.Finished(t, record.IDOf("order", "open"))
	if run.New != readback.NewAccepted && run.Cause != readback.CauseAlreadyTrue || run.New == readback.NewAccepted && *run.Verdict != readback.Verified {
		t.Errorf("the open run ends as %s", run.Summary)
	}
	if newest := e.packOf(t, s, run.ID).Newest(); newest.Predicate.Semantics != contract.Semantics || newest.Judged == nil {
		t.Errorf("the open run was not judged by today's rules: %+v", newest.Predicate)
	}
	// A new receipt on an old reading names the rules of that reading.
	old := s.Finished(t, record.IDOf("order", "refuted"))
	_, err := client.Post[readback.Run](t.Context(), s.Token(t, "later-reviewer", readback.RoleReviewer), client.RunPath(old.ID, "/reviews"),
		rpc.ReviewRequest{Action: readback.ReviewConfirm, Receipt: old.Receipts[0].Digest})
	must.OK(t, err)
	if found := e.packOf(t, s, old.ID); found.Newest().Predicate.Semantics != found.Receipts[0].Predicate.Semantics {
		t.Errorf("the confirmation names the rules %q", found.Newest().Predicate.Semantics)
	}
	slot, err := client.Post[readback.Run](t.Context(), s.Admin, "/v1/monitors/prices/run", []byte("{}"))
	must.OK(t, err)
	if slot = s.Finished(t, slot.ID); slot.Change == nil || slot.Change.Result.String() != "UNCHANGED" {
		t.Errorf("the monitor gives %+v", slot.Change)
	}
	if got := e.audit(t, s.Admin); got.Runs < e.Audit.Runs+2 {
		t.Errorf("the log has %d runs, after %d and two more", got.Runs, e.Audit.Runs)
	}
}

func TestEveryVersionOpensWhole(t *testing.T) {
	if *write != "" {
		writeVersion(t, *write)
	}
	versions, err := filepath.Glob(filepath.Join("testdata", "v*"))
	must.OK(t, err)
	if len(versions) == 0 {
		t.Fatal("testdata has no version; write the first with: go test ./e2e/formats -write v1")
	}
	for _, version := range versions {
		t.Run(filepath.Base(version), func(t *testing.T) { openVersion(t, version) })
	}
}

func openVersion(t *testing.T, version string) {
	files := map[string][]byte{}
	for _, name := range []string{folderFile, backupFile, receiptFile, packFile, expectedFile} {
		data, err := os.ReadFile(filepath.Join(version, name))
		must.OK(t, err)
		files[name] = data
	}
	var e expected
	must.OK(t, json.Unmarshal(files[expectedFile], &e))

	t.Run("receipt and pack", func(t *testing.T) {
		receipt, err := receipts.Verify(files[receiptFile], []byte(e.Key))
		must.OK(t, err)
		if receipt.Predicate.Run != e.Runs["receipt"] || receipt.Predicate.Verdict != readback.Verified {
			t.Errorf("the receipt says %+v", receipt.Predicate)
		}
		found, err := pack.Verify(files[packFile], pack.Trust{Key: []byte(e.Key)})
		must.OK(t, err)
		if found.Run != e.Runs["pack"] || found.Verdict != readback.Refuted || len(found.Receipts) != 2 {
			t.Fatalf("the pack says %+v", found)
		}
		first := found.Receipts[0]
		if first.Predicate.Semantics == contract.Semantics {
			if first.Judged == nil || *first.Judged != readback.Verified {
				t.Errorf("its first receipt was judged again as %v", first.Judged)
			}
		} else if first.Judged != nil || !strings.Contains(strings.Join(found.NotChecked, "\n"), "not judged again") {
			t.Errorf("a pack of older rules does not say that it was not judged again: %+v", found)
		}
	})
	t.Run("folder", func(t *testing.T) {
		t.Parallel()
		s := start(t, embedded(t, untar(t, decompress(t, files[folderFile]))), clockwork.NewFakeClockAt(e.At))
		e.checkAnswers(t, s)
		_, err := client.API{URL: s.URL, Token: e.Agent}.Claim(t.Context(), claimOf("order", "open"), 0)
		must.OK(t, err)
		e.checkGoesOn(t, s)
	})
	t.Run("backup", func(t *testing.T) {
		t.Parallel()
		config := embedded(t, t.TempDir())
		config.ClickHouse = testkit.ClickHouse(t)
		r, err := backup.Open(bytes.NewReader(files[backupFile]))
		must.OK(t, err)
		_, err = server.Restore(t.Context(), config, backup.Target{Checkpoint: []byte(e.Checkpoint)}, r)
		must.OK(t, err)
		s := start(t, config, clockwork.NewFakeClockAt(e.At))
		_, err = client.Post[rpc.Confirmed](t.Context(), s.Admin, "/v1/confirmations", rpc.Confirmation{})
		must.OK(t, err)
		e.checkAnswers(t, s)
		s.Close()
		// By then the open run is long past its deadline, and the monitor has missed many slots.
		e.checkGoesOn(t, start(t, config, clockwork.NewFakeClockAt(e.At.AddDate(20, 0, 0))))
	})
}
