package main

import (
	"context"
	"errors"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// chargingAgentMain reports a forbidden effect with the stock exporter, and like most agents succeeds whether or not that arrives.
func chargingAgentMain() {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT")})
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		log.Fatal(err)
	}
	_, span := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)).Tracer("agent").Start(ctx, "execute_tool charge",
		trace.WithAttributes(attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", "charge")))
	span.End()
}

// chargingAgentScript is the same in Node.js, which takes no certificate on trust but a root's.
const chargingAgentScript = `
const { defaultTextMapGetter, ROOT_CONTEXT } = require("@opentelemetry/api");
const { W3CTraceContextPropagator } = require("@opentelemetry/core");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { BasicTracerProvider, SimpleSpanProcessor } = require("@opentelemetry/sdk-trace-base");
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(new OTLPTraceExporter())] });
const parent = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, { traceparent: process.env.TRACEPARENT }, defaultTextMapGetter);
const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "charge" };
provider.getTracer("agent").startSpan("execute_tool charge", { attributes }, parent).end();
provider.shutdown().catch(console.error);`

func TestCommandsOverTLS(t *testing.T) {
	t.Parallel()
	ca, data, keys := cluster.NewAuthority(t), t.TempDir(), t.TempDir()
	var variables []string
	expect := func(want, input string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "readback", args...)
		cmd.Env, cmd.Stdin = append(environment(t, t.TempDir()), variables...), strings.NewReader(input)
		if out, err := cmd.CombinedOutput(); !strings.Contains(string(out), want) {
			t.Errorf("%v: got %v and %q, want %q", args, err, out, want)
		}
	}
	expect("auth_callout", "", "nats-config", "--keys", keys)
	pair := ca.Issue(t, "*.readback.example", cluster.Loopback)
	expect("go together", "", "serve", "--tls-cert", pair.Cert)
	expect("does not match", "", "serve", "--tls-cert", pair.Cert, "--tls-key", ca.Key)
	reports := t.TempDir()
	writeUnder(t, filepath.Join(reports, "done.json"), "{}")
	p := startProcess(t, data, "--file-root", reports, "--keys", keys, "--tls-cert", pair.Cert, "--tls-key", pair.Key,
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
	expect("write tls://", "", "worker", "--nats", strings.Replace(p.natsURL, "tls:", "nats:", 1), "--token", p.admin.Token)

	stranger := cluster.NewAuthority(t).Cert
	expect("name that with --tls-ca", "", "runs", "--data", data, "--tls-ca", stranger)
	expect("no such file", "", "runs", "--data", data, "--tls-ca", filepath.Join(data, "missing"))
	expect("No runs", "", "runs", "--data", data, "--tls-ca", ca.Cert)
	expect("name that with --tls-ca", "", append([]string{"mcp", "--tls-ca", stranger}, elsewhere...)...)
	for _, command := range []string{"runs", "mcp"} {
		expect("use https://", "", command, "--url", strings.Replace(p.admin.URL, "https:", "http:", 1), "--token", p.admin.Token)
	}
	wantImageHealthy(t, p, "READBACK_TLS_CERT="+pair.Cert)

	// However exec comes to trust the server, its command's spans arrive.
	expect("report", `{name: report, settle: 0s, within: 0s, already_true: accept, forbid: [charge], effects: optional, sources: {report: {file: {path: done.json, as: json}}},
  checks: [{name: there, expect: report.exists}]}`, "contracts", "apply", "-", "--data", data)
	expect("VERIFIED", "", "exec", "report", "--data", data, "--", "/bin/sh", "-c", ":")
	node, err := exec.LookPath("node")
	must.OK(t, err)
	common := []string{"PATH=" + os.Getenv("PATH"), "NODE_PATH=" + filepath.Join(installExample(t, "typescript"), "node_modules")}
	for _, trust := range []struct{ flags, variables []string }{
		{flags: []string{"--data", data}},
		{flags: append([]string{"--tls-ca", ca.Cert}, elsewhere...)},
		{flags: elsewhere, variables: []string{"SSL_CERT_FILE=" + ca.Cert}},
	} {
		variables = slices.Concat(trust.variables, common)
		for _, agent := range [][]string{{"charging-agent"}, {node, "-e", chargingAgentScript}} {
			expect("REFUTED", "", slices.Concat([]string{"exec", "report"}, trust.flags, []string{"--"}, agent)...)
		}
	}
}

func TestTheSchemeDecidesOnTLSToNATS(t *testing.T) {
	t.Parallel()
	plain := startNATS(t, "authorization {user: a, password: right}").ClientURL()
	trust := certs.Client{CA: cluster.NewAuthority(t).Cert}
	dial := func(urls, password string) error {
		nc, err := trust.DialNATS(urls, nats.UserInfo("a", password), nats.DontRandomize(), nats.Timeout(servertest.Patience))
		nc.Close()
		return err
	}
	must.OK(t, dial(plain, "right"))
	secure := strings.Replace(plain, "nats:", "tls:", 1)
	for _, urls := range []string{secure, strings.ToUpper(secure), plain + ", " + secure} {
		if err := dial(urls, "right"); !errors.Is(err, nats.ErrSecureConnWanted) {
			t.Errorf("%s: got %v", urls, err)
		}
	}

	down := startNATS(t, "server_name: down")
	urls := plain + "," + down.ClientURL()
	down.Shutdown()
	if err := dial(urls, "wrong"); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with a wrong password and a node down, got %v", err)
	}
}
