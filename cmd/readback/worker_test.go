package main

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func workerCmd(t *testing.T, s *servertest.Server, token string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "readback", "worker", "--nats", s.NATSURL)
	cmd.Env = append(environment(t, t.TempDir()), "READBACK_TOKEN="+token)
	return cmd
}

func startWorker(t *testing.T, s *servertest.Server, token string) *process {
	t.Helper()
	cmd := workerCmd(t, s, token)
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	must.OK(t, err)
	must.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	must.OK(t, err)
	return &process{cmd: cmd}
}

func readiness(t *testing.T, s *servertest.Server) error {
	_, err := s.Admin.Bytes(t.Context(), http.MethodGet, "/readyz", nil)
	return err
}

func TestAWorkerKilledMidReadLosesNothing(t *testing.T) {
	t.Parallel()
	w, request := world.New(), world.NewRequest("order", 100)
	w.Put(request)
	var reads atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if reads.Add(1) == 1 {
			<-r.Context().Done()
			return
		}
		w.ServeHTTP(rw, r)
	}))
	t.Cleanup(site.Close)
	s := servertest.Start(t, func(c *server.Config) { c.NoVerifiers = true })
	s.Apply(t, world.RefundContract(site.URL, 0, time.Second))
	if err := readiness(t, s); err == nil || !strings.Contains(err.Error(), "readback worker") {
		t.Errorf("with no worker, /readyz gave %v", err)
	}
	run, err := s.Admin.Claim(t.Context(), claimOf(request), 0)
	must.OK(t, err)

	edge := s.Token(t, "edge", readback.RoleWorker)
	first := startWorker(t, s, edge.Token)
	must.Eventually(t, "the worker reads", func() bool { return reads.Load() == 1 })
	first.kill(t)
	if readiness(t, s) == nil {
		t.Error("ready, though the only worker is dead")
	}
	startWorker(t, s, edge.Token)
	if run = s.Finished(t, run.ID); *run.Verdict != readback.Verified {
		t.Errorf("got %+v", run)
	}
	must.Eventually(t, "the server is ready", func() bool { return readiness(t, s) == nil })

	for _, path := range []string{"/v1/contracts", "/v1/public-key", "/v1/logins", "/v1/runs/" + string(run.ID)} {
		_, err := edge.Bytes(t.Context(), http.MethodGet, path, nil)
		if problem, ok := errors.AsType[*readback.Problem](err); !ok || problem.Status != http.StatusForbidden {
			t.Errorf("a worker's GET %s gave %v", path, err)
		}
	}
	for token, want := range map[string]string{s.AdminToken: "--role worker", edge.Token + "X": "wrong or revoked", "nonsense": "not a Readback token"} {
		if out, err := workerCmd(t, s, token).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("got %v and %q, want %q", err, out, want)
		}
	}
}

func TestLoginsToAnOutsideNATSLapse(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	config, err := server.NATSConfig(data)
	must.OK(t, err)
	natsURL := startNATS(t, config).ClientURL()
	s := servertest.Start(t, func(c *server.Config) {
		c.Data, c.NATS, c.NATSLifetime, c.NoVerifiers = data, natsURL, 5*time.Second, true
	})
	w, request := world.New(), world.NewRequest("order", 100)
	w.Put(request)
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	s.Apply(t, world.RefundContract(site.URL, 0, time.Minute))
	startWorker(t, s, s.Token(t, "edge", readback.RoleWorker).Token)
	var reconnects atomic.Int32
	agent, err := client.Connect(natsURL, "agent", s.Token(t, "agent", readback.RoleAgent).Token,
		nats.Timeout(servertest.Patience), nats.ReconnectHandler(func(*nats.Conn) { reconnects.Add(1) }))
	must.OK(t, err)
	defer agent.Close()
	reviewer, err := nats.Connect(natsURL, nats.UserInfo("reviewer", s.Token(t, "reviewer", readback.RoleReviewer).Token),
		nats.Timeout(servertest.Patience), nats.ReconnectWait(50*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must.OK(t, err)
	defer reviewer.Close()
	revoke := func(name string) {
		_, err := s.Admin.Bytes(t.Context(), http.MethodDelete, "/v1/tokens/"+name, nil)
		must.OK(t, err)
	}
	revoke("reviewer")
	must.Eventually(t, "the revoked token is off NATS", reviewer.IsClosed)
	must.Eventually(t, "the agent has logged in again twice", func() bool { return reconnects.Load() >= 2 })

	_, err = agent.Claim(t.Context(), client.Opening{Contract: "refund", Key: "k", Params: request}, readback.StatusDone, nil)
	must.OK(t, err)
	if run := s.Finished(t, runID("refund/k")); *run.Verdict != readback.Verified {
		t.Errorf("got %+v", run)
	}
	revoke("edge")
	must.Eventually(t, "the revoked worker is off the queue", func() bool { return readiness(t, s) != nil })
}

func TestAWorkerReadsWithTheServersLogin(t *testing.T) {
	t.Parallel()
	w, request := world.New(), world.NewRequest("order", 100)
	w.Put(request)
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	s := servertest.Start(t, func(c *server.Config) { c.NoVerifiers = true })
	s.Apply(t, bytes.Replace(world.PortalContract(site.URL, 0, time.Second), []byte("render: true"), []byte("render: false"), 1))
	startWorker(t, s, s.Token(t, "edge", readback.RoleWorker).Token)
	signIn := func() {
		_, err := s.Admin.Bytes(t.Context(), http.MethodPut, "/v1/logins/portal", w.StorageState(site.URL, world.Login{Rotates: true}))
		must.OK(t, err)
	}
	expect := func(key string, want readback.Verdict) {
		t.Helper()
		claim := claimOf(request)
		claim.Key = key
		run, err := s.Admin.Claim(t.Context(), claim, 0)
		must.OK(t, err)
		run = s.Finished(t, run.ID)
		list, err := client.Get[rpc.LoginList](t.Context(), s.Admin, "/v1/logins")
		must.OK(t, err)
		if l := list.Logins[0]; *run.Verdict != want || l.RefreshedAt.IsZero() || l.ExpiredAt.IsZero() != (want == readback.Verified) {
			t.Fatalf("%s: got %v from %+v, with %+v", key, *run.Verdict, run.Sources, l)
		}
	}
	signIn()
	expect("first", readback.Verified)
	expect("rotated", readback.Verified)
	w.ExpireLogins()
	expect("expired", readback.Unknown)
	signIn()
	expect("renewed", readback.Verified)
}
