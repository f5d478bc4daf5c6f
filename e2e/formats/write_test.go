package formats

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/prov"
)

const (
	orderContract = `{name: %s, sensitive: %t, params: {id: string}, settle: 0s, within: 0s, already_true: accept, effects: optional, forbid: [purge],
  allow: [{operation: write, origin: "https://shop.example", object: "order/{id}"}],
  sources: {order: {http: {url: "` + shopURL + `/order{?id}"}}, invoice: {http: {url: "` + shopURL + `/invoice{?id}"}}},
  checks: [{name: paid, expect: "order.paid && invoice.id == params.id"}]}`
	pricesContract = `{name: prices, schedule: {cron: "0 6 1 1 *"}, settle: 0s, within: 0s,
  sources: {prices: {http: {url: "` + shopURL + `/prices"}, key: item.id}}, watch: [{source: prices, fields: [cents]}]}`
	// lateContract's evidence fits a record, so its run needs no ClickHouse.
	lateContract = `{name: late, settle: 0s, within: 0s, sources: {prices: {http: {url: "` + shopURL + `/prices"}}},
  checks: [{name: listed, expect: size(prices) == 2}]}`
	pipelineEvent = `{"eventType":"COMPLETE","eventTime":"2027-01-01T00:00:00Z","producer":"https://pipeline.example",
  "schemaURL":"https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
  "run":{"runId":"0190f3a2-7c1e-7a55-8d3e-2b6f4c9a1d10"},"job":{"namespace":"shop","name":"nightly"},
  "inputs":[{"namespace":"shop","name":"orders"}],"outputs":[{"namespace":"shop","name":"totals"}]}`
	loginState = `{"cookies":[{"name":"session","value":"throwaway","domain":"shop.example","path":"/","expires":-1}],"origins":[]}`
)

func claimOf(contract, key string) readback.ClaimRequest {
	return readback.ClaimRequest{
		Opening: readback.Opening{Contract: contract, Key: key, Params: fmt.Appendf(nil, `{"id":%q}`, key), Versions: readback.Versions{"model": "m-1"}},
		Status:  readback.StatusDone,
	}
}

// A story leaves a little of everything that a server stores.
type story struct {
	*servertest.Server
	t     *testing.T
	agent client.API
	// paths are the questions whose answers are kept.
	paths []string
}

func (s *story) send(by client.API, method, path string, request any) (run readback.Run) {
	s.t.Helper()
	body, isText := request.([]byte)
	if !isText && request != nil {
		var err error
		body, err = json.Marshal(request)
		must.OK(s.t, err)
	}
	reply, err := by.Bytes(s.t.Context(), method, path, body)
	must.OK(s.t, err)
	_ = json.Unmarshal(reply, &run) // only some replies are runs
	return run
}

func (s *story) ask(id readback.RunID, more ...string) {
	for _, path := range append(more, "") {
		s.paths = append(s.paths, client.RunPath(id, path))
	}
}

func (s *story) claim(claim readback.ClaimRequest, want readback.Verdict) readback.Run {
	s.t.Helper()
	run, err := s.agent.Claim(s.t.Context(), claim, servertest.Patience)
	if err != nil || run.Verdict == nil || *run.Verdict != want {
		s.t.Fatalf("%s: want %s, got %s, %v", claim.Key, want, run.Summary, err)
	}
	s.ask(run.ID, "/receipt", "/subject")
	return run
}

func (s *story) work(contract, key string, want readback.Verdict) readback.Run {
	s.t.Helper()
	claim := claimOf(contract, key)
	run := s.send(s.agent, http.MethodPost, "/v1/runs", claim.Opening)
	s.send(s.agent, http.MethodPost, client.RunPath(run.ID, "/effects"),
		fmt.Appendf(nil, `{"key":"e","operation":"write","origin":"https://shop.example","object":"order/%s"}`, key))
	s.send(s.agent, http.MethodPost, client.RunPath(run.ID, "/choices"), []byte(`{"key":"c","operation":"click"}`))
	must.OK(s.t, servertest.SendToolSpan(s.URL, s.agent.Token, run.TraceID, "pay"))
	s.ask(run.ID, "/spans")
	return s.claim(claim, want)
}

func (s *story) tell(e *expected) {
	t := s.t
	s.Apply(t, fmt.Appendf(nil, orderContract, "order", false))
	s.Apply(t, fmt.Appendf(nil, orderContract, "private", true))
	s.Apply(t, []byte(pricesContract))
	s.agent = s.Token(t, "agent", readback.RoleAgent)
	e.Agent, e.Revoked = s.agent.Token, s.Token(t, "former", readback.RoleAgent).Token
	reader, err := client.Post[rpc.NewToken](t.Context(), s.Admin, "/v1/tokens", rpc.TokenRequest{Name: "reader", Role: readback.RoleAdmin, Grants: []string{"private"}})
	must.OK(t, err)
	e.Reader = reader.Secret
	e.Key = string(get(t, s.Admin, "/v1/public-key"))
	s.send(s.Admin, http.MethodDelete, "/v1/tokens/former", nil)
	s.send(s.Admin, http.MethodPut, "/v1/logins/shop", []byte(loginState))
	s.send(s.Admin, http.MethodPost, "/api/v1/lineage", []byte(pipelineEvent))
	s.send(s.Admin, http.MethodPost, "/v1/registrations", rpc.RegistrationRequest{Contract: "order", Versions: readback.Versions{"model": "m-1"}, Budget: 0.01})

	verified := s.work("order", "verified", readback.Verified)
	s.ask(verified.ID, "/evidence/order", "/evidence/invoice")
	s.work("order", "refuted", readback.Refuted)
	s.work("order", "unknown", readback.Unknown)
	s.ask(s.work("private", "sensitive", readback.Verified).ID, "/evidence/invoice")
	overturned := s.work("order", "overturned", readback.Verified)
	s.ask(overturned.ID, "/receipt?n=1")
	s.send(s.Admin, http.MethodPost, "/v1/contracts/order/calibrate", []byte("{}"))
	e.Earlier = string(get(t, s.Admin, "/v1/log/checkpoint"))

	s.send(s.Admin, http.MethodPost, "/v1/log/rotations", nil)
	s.send(s.Token(t, "reviewer", readback.RoleReviewer), http.MethodPost, client.RunPath(overturned.ID, "/reviews"),
		rpc.ReviewRequest{Action: readback.ReviewOverturn, Receipt: overturned.Receipts[0].Digest, Note: "paid twice"})
	erased := s.claim(claimOf("order", "erased"), readback.Verified)
	s.paths = slices.DeleteFunc(s.paths, func(path string) bool { return path == client.RunPath(erased.ID, "/subject") })
	s.send(s.Admin, http.MethodDelete, client.RunPath(erased.ID, "/content"), nil)
	s.ask(s.Finished(t, s.send(s.Admin, http.MethodPost, "/v1/monitors/prices/run", []byte("{}")).ID).ID, "/receipt")
	s.ask(s.send(s.agent, http.MethodPost, "/v1/runs", claimOf("order", "open").Opening).ID)
	s.Apply(t, []byte(lateContract))
	s.awaitScrub()
	s.paths = append(s.paths, "/v1/tokens", "/v1/contracts", "/v1/contracts/order", "/v1/logins", "/v1/stats", "/v1/runs", "/v1/monitors",
		"/v1/families/order/registrations/1", "/v1/log/rotations", "/v1/public-key", "/v1/lineage?id="+url.QueryEscape(string(prov.DatasetNode("shop", "totals"))))
}

// awaitScrub waits until an erasure is finished, after which the writer changes nothing by itself.
func (s *story) awaitScrub() {
	for range must.Poll(s.t, "the erasure has finished") {
		must.OK(s.t, s.Service.Ledger.Sync(s.t.Context()))
		entries, err := s.Service.Store.Entries(s.t.Context())
		must.OK(s.t, err)
		if slices.ContainsFunc(entries, func(e record.Entry) bool {
			return e.Kind == "erasures" && bytes.Contains(e.Body, []byte(`"scrubbed":1`))
		}) {
			return
		}
	}
}

// writeVersion keeps a folder whose newest run and span are only in the journals, with what a copy of it answers.
func writeVersion(t *testing.T, version string) {
	target := filepath.Join("testdata", version)
	if !regexp.MustCompile(`^v[0-9]+$`).MatchString(version) {
		t.Fatalf("-write takes a name such as v1, not %q", version)
	}
	if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s is already there, and a kept version never changes; write the next one", target)
	}
	e := expected{Note: "The keys, tokens and login in this version's files are throwaway test ones.", At: time.Now().UTC().Truncate(time.Second)}
	config := embedded(t, t.TempDir())
	own, err := engine.Start(t.Context(), engine.Config{Dir: datadir.Dir(config.Data).Path(datadir.ClickHouse), Library: config.EngineLibrary})
	must.OK(t, err)
	defer own.Close()
	apart := config
	apart.ClickHouse = own.Options()
	s := &story{t: t, Server: start(t, apart, clockwork.NewFakeClockAt(e.At))}
	s.tell(&e)
	must.OK(t, own.Close())
	late := s.claim(readback.ClaimRequest{Opening: readback.Opening{Contract: "late", Key: "unprojected"}, Status: readback.StatusDone}, readback.Verified)
	must.OK(t, servertest.SendToolSpan(s.URL, s.agent.Token, late.TraceID, "list"))
	s.ask(late.ID, "/spans")
	e.Checkpoint = string(get(t, s.Admin, "/v1/log/checkpoint"))
	s.Close()

	folder := tarFolder(t, config.Data)
	var backup bytes.Buffer
	must.OK(t, server.Backup(t.Context(), config, &backup))
	if plain := decompress(t, backup.Bytes()); !bytes.Contains(plain, []byte("journal/")) || !bytes.Contains(plain, []byte("\x00spans/0")) {
		t.Fatalf("run %s or its span is not in a journal's tail", late.ID)
	}
	copied := start(t, embedded(t, untar(t, folder)), clockwork.NewFakeClockAt(e.At))
	for _, path := range s.paths {
		e.Answers = append(e.Answers, answerOf(path, get(t, client.API{URL: copied.URL, Token: e.Reader}, path)))
	}
	e.Runs = map[string]readback.RunID{"receipt": record.IDOf("order", "verified"), "pack": record.IDOf("order", "overturned")}
	e.Audit = e.audit(t, copied.Admin)
	if a := e.Audit; a.Decisions == 0 || a.Rotations == 0 || a.Receipts == a.Runs {
		t.Fatalf("the log lacks a decision, a rotation or a superseded receipt: %+v", a)
	}
	answers, err := json.MarshalIndent(e, "", " ")
	must.OK(t, err)
	files := map[string][]byte{
		folderFile: compress(t, folder), backupFile: backup.Bytes(), expectedFile: append(answers, '\n'),
		receiptFile: get(t, copied.Admin, client.RunPath(e.Runs["receipt"], "/receipt")), packFile: get(t, copied.Admin, client.RunPath(e.Runs["pack"], "/pack")),
	}
	checkPortable(t, config, folder, decompress(t, backup.Bytes()), answers, files[receiptFile], unzipped(t, files[packFile]))
	must.OK(t, os.MkdirAll(target, 0o750))
	for name, data := range files {
		must.OK(t, os.WriteFile(filepath.Join(target, name), data, 0o600))
	}
}

func unzipped(t *testing.T, file []byte) []byte {
	r, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	must.OK(t, err)
	var all bytes.Buffer
	for _, member := range r.File {
		content, err := member.Open()
		must.OK(t, err)
		_, err = io.CopyN(&all, content, member.FileInfo().Size())
		must.OK(t, errors.Join(err, content.Close()))
	}
	return all.Bytes()
}

// checkPortable refuses what names this machine. The engine compresses its columns, but the backup has the same rows in the clear.
func checkPortable(t *testing.T, config server.Config, contents ...[]byte) {
	host, hostErr := os.Hostname()
	home, homeErr := os.UserHomeDir()
	here, hereErr := os.Getwd()
	must.OK(t, errors.Join(hostErr, homeErr, hereErr))
	if len(host) < 8 { // a short name turns up by chance
		host += ":/"
	}
	for _, word := range []string{host, home + "/.", here, filepath.Dir(config.Data), t.Name(), config.EngineLibrary, "127.0.0.1"} {
		for i, content := range contents {
			if at := bytes.Index(content, []byte(word)); at >= 0 {
				t.Fatalf("file %d has %q: %q", i, word, content[max(0, at-80):min(len(content), at+120)])
			}
		}
	}
}
