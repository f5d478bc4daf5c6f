package main

import (
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/world"
)

func TestCommandsOverTLS(t *testing.T) {
	t.Parallel()
	ca, data, keys := cluster.NewAuthority(t), t.TempDir(), t.TempDir()
	expect := func(want, input string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "readback", args...)
		cmd.Env, cmd.Stdin = environment(t, t.TempDir()), strings.NewReader(input)
		if out, err := cmd.CombinedOutput(); !strings.Contains(string(out), want) {
			t.Errorf("%v: got %v and %q, want %q", args, err, out, want)
		}
	}
	expect("auth_callout", "", "nats-config", "--keys", keys)
	pair := ca.Issue(t, "*.readback.example", cluster.Loopback)
	expect("go together", "", "serve", "--tls-cert", pair.Cert)
	expect("does not match", "", "serve", "--tls-cert", pair.Cert, "--tls-key", ca.Key)
	p := startProcess(t, data, "--keys", keys, "--tls-cert", pair.Cert, "--tls-key", pair.Key,
		"--tls-ca", ca.Cert, "--clickhouse", cluster.SecureClickHouse(t, testkit.ClickHouse(t), ca))
	if u, err := url.Parse(p.natsURL); err != nil || u.Scheme != "tls" {
		t.Errorf("NATS is at %s", p.natsURL)
	}

	// On its own machine the server is known by its certificate, and elsewhere by the authority.
	expect("refund", string(world.RefundContract("http://127.0.0.1", 0, 1e9)), "contracts", "apply", "-", "--data", data)
	elsewhere := []string{"--url", p.admin.URL, "--token", p.admin.Token}
	expect("name that with --tls-ca", "", append([]string{"runs"}, elsewhere...)...)
	expect("no certificate in PEM form", "", append([]string{"runs", "--tls-ca", pair.Key}, elsewhere...)...)
	expect("No runs", "", append([]string{"runs", "--tls-ca", ca.Cert}, elsewhere...)...)

	worker := []string{"worker", "--nats", p.natsURL, "--token", p.admin.Token}
	expect("name that with --tls-ca", "", worker...)
	expect("does not have the role worker", "", append(worker, "--tls-ca", ca.Cert)...)
}
