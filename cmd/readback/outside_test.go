package main

import (
	"errors"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func startNATS(t *testing.T, natsConfig string) *natsserver.Server {
	t.Helper()
	options := new(natsserver.Options)
	must.OK(t, options.ProcessConfigString(natsConfig))
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", natsserver.RANDOM_PORT, t.TempDir(), true
	ns, err := natsserver.NewServer(options)
	must.OK(t, err)
	ns.Start()
	t.Cleanup(func() { ns.Shutdown(); ns.WaitForShutdown() })
	if !ns.ReadyForConnections(servertest.Patience) {
		t.Fatal("NATS did not start")
	}
	return ns
}

// startOutside runs a server on a NATS with this configuration and on the shared ClickHouse, with a claim that is true.
func startOutside(t *testing.T, data, natsConfig string) (_ *process, natsURL string, _ readback.ClaimRequest) {
	t.Helper()
	ns := startNATS(t, natsConfig)
	ch := testkit.ClickHouse(t)
	dsn := url.URL{Scheme: "clickhouse", User: url.UserPassword(ch.Auth.Username, ch.Auth.Password), Host: ch.Addr[0], Path: ch.Auth.Database}
	p := startProcess(t, data, "--nats", ns.ClientURL(), "--clickhouse", dsn.String())

	w, request := world.New(), world.NewRequest("order", 100)
	w.Put(request)
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	_, err := p.admin.Apply(t.Context(), world.RefundContract(site.URL, 0, time.Minute))
	must.OK(t, err)
	return p, ns.ClientURL(), claimOf(request)
}

func TestOutsideServers(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "readback", "nats-config", "--data", data)
	cmd.Env = environment(t, t.TempDir())
	config, err := cmd.Output()
	must.OK(t, err)
	p, _, claim := startOutside(t, data, string(config))
	agent, err := p.admin.CreateToken(t.Context(), "agent", readback.RoleAgent)
	must.OK(t, err)
	l := linkTo(t, p, agent)
	run, err := l.claimOverNATS(claim)
	must.OK(t, err)
	if run, err = p.admin.Run(t.Context(), run.ID, servertest.Patience); err != nil || run.Verdict == nil || *run.Verdict != readback.Verified {
		t.Fatalf("want VERIFIED, got %+v: %v", run, err)
	}

	_, err = p.admin.Bytes(t.Context(), "DELETE", "/v1/tokens/agent", nil)
	must.OK(t, err)
	_, err = l.claimOverNATS(claim)
	if problem, ok := errors.AsType[*readback.Problem](err); !ok || problem.Status != 401 {
		t.Errorf("a revoked token on a connection that is still open got %v", err)
	}
}

func TestOpenNATSIsNotTrustedForAgents(t *testing.T) {
	t.Parallel()
	p, natsURL, claim := startOutside(t, t.TempDir(), "max_payload: 8MB\njetstream {}")
	if p.natsURL != "" {
		t.Errorf("agents are told to use %s", p.natsURL)
	}
	nc, err := nats.Connect(natsURL, nats.Timeout(servertest.Patience))
	must.OK(t, err)
	defer nc.Close()
	if _, err := nc.Request(rpc.SubjectClaims.For("admin"), []byte("{}"), servertest.Patience); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("a claim with no token got %v, want no responders", err)
	}
	if run, err := p.admin.Claim(t.Context(), claim, servertest.Patience); err != nil || run.Verdict == nil || *run.Verdict != readback.Verified {
		t.Errorf("over HTTP, want VERIFIED, got %+v: %v", run, err)
	}
}
