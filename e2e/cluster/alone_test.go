package cluster

import (
	"context"
	"crypto/tls"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc/credentials"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestOneServerSpeaksOnlyTLS(t *testing.T) {
	t.Parallel()
	ca := cluster.NewAuthority(t)
	pair := ca.Issue(t, cluster.Loopback)
	s := servertest.Start(t, func(c *server.Config) { c.TLSCert, c.TLSKey = pair.Cert, pair.Key })
	stats := func(c client.API) (rpc.Stats, error) {
		return client.Get[rpc.Stats](t.Context(), c, "/v1/stats")
	}
	_, err := stats(client.API{URL: s.URL})
	wantError(t, err, "unknown authority")
	_, err = stats(client.API{URL: strings.Replace(s.URL, "https:", "http:", 1)})
	wantError(t, err, "use https://")
	admin := client.API{URL: s.URL, Token: s.AdminToken, HTTP: get(certs.Client{CA: ca.Cert}.HTTP())(t)}
	defer admin.HTTP.CloseIdleConnections()

	_, err = client.Connect(strings.Replace(s.NATSURL, "tls:", "nats:", 1), "admin", s.AdminToken, nats.Timeout(patience))
	wantError(t, err, "unknown authority")
	must.OK(t, get(client.Connect(s.NATSURL, "admin", s.AdminToken, nats.RootCAs(ca.Cert), nats.Timeout(patience)))(t).Close())

	exporter := get(otlptracegrpc.New(t.Context(), otlptracegrpc.WithEndpointURL(s.URL), otlptracegrpc.WithTimeout(patience),
		otlptracegrpc.WithTLSCredentials(get(credentials.NewClientTLSFromFile(ca.Cert, ""))(t)),
		otlptracegrpc.WithHeaders(map[string]string{"authorization": "Bearer " + s.AdminToken})))(t)
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	_, span := provider.Tracer("test").Start(context.Background(), "chat")
	span.End()
	must.OK(t, provider.Shutdown(t.Context()))
	if got := get(stats(admin))(t); got.Spans != 1 {
		t.Errorf("after one span over gRPC: %+v", got)
	}
}

func TestARenewedCertificateIsTakenUpWhole(t *testing.T) {
	t.Parallel()
	ca := cluster.NewAuthority(t)
	old, renewed := ca.Issue(t, "old.example"), ca.Issue(t, "new.example")
	listener := get(certs.LoadServer(old.Cert, old.Key))(t)
	shown := listener.Config().GetCertificate
	for _, step := range []struct{ from, to, want string }{{renewed.Cert, old.Cert, "old.example"}, {renewed.Key, old.Key, "new.example"}} {
		saved := "\ufeff" + strings.ReplaceAll(string(get(os.ReadFile(step.from))(t)), "\n", "\r\n")
		must.OK(t, os.WriteFile(step.to, []byte(saved), 0o600))
		_, err := listener.Reload()
		if got := get(shown(new(tls.ClientHelloInfo)))(t).Leaf.DNSNames[0]; got != step.want {
			t.Errorf("got %s (%v), want %s", got, err, step.want)
		}
	}
}

func TestNATSThatDoesNotSyncIsRefused(t *testing.T) {
	t.Parallel()
	keys, options := t.TempDir(), &natsserver.Options{NoSigs: true}
	// The operator's own block replaces the one that was included.
	must.OK(t, options.ProcessConfigString(get(server.SharedNATSConfig(keys))(t)+"server_name: hasty\nlisten: \"127.0.0.1:-1\"\njetstream {max_mem: 1M}"))
	options.StoreDir = t.TempDir()
	node := get(natsserver.NewServer(options))(t)
	node.Start()
	defer node.WaitForShutdown()
	defer node.Shutdown()
	if !node.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	config := server.Config{Data: t.TempDir(), Keys: keys, Listen: cluster.Loopback + ":0", NATS: node.ClientURL(), Log: slog.New(slog.DiscardHandler)}
	_, err := server.Start(t.Context(), config)
	wantError(t, err, "does not sync each write on hasty")

	// That start took the keys, and other ones do not replace them.
	config.Keys = t.TempDir()
	_, err = server.Start(t.Context(), config)
	wantError(t, err, "is missing")
	get(server.SharedNATSConfig(config.Keys))(t)
	_, err = server.Start(t.Context(), config)
	wantError(t, err, "is not replaced")
	if string(get(os.ReadFile(filepath.Join(keys, "signing.pem")))(t)) != string(get(os.ReadFile(filepath.Join(config.Data, "keys/signing.pem")))(t)) {
		t.Error("the signing key was replaced")
	}
}
