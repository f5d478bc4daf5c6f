package dashboards_test

import (
	"os"
	"path/filepath"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestSignInAndOutHoldOnEveryServer(t *testing.T) {
	outside, err := natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), MaxPayload: 8 << 20, NoSigs: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	outside.Start()
	t.Cleanup(outside.WaitForShutdown)
	t.Cleanup(outside.Shutdown)
	if !outside.ReadyForConnections(servertest.Patience) {
		t.Fatal("NATS did not start")
	}
	store := testkit.ClickHouse(t)
	shared := func(c *server.Config) { c.NATS, c.ClickHouse = outside.ClientURL(), store }
	first := servertest.Start(t, shared)
	second := servertest.Start(t, shared, func(c *server.Config) {
		c.Data = filepath.Join(c.Data, "second")
		dir, err := datadir.Open(c.Data)
		if err == nil {
			err = os.CopyFS(dir.Path("keys"), os.DirFS(first.Dir.Path("keys")))
		}
		if err != nil {
			t.Fatal(err)
		}
	})

	here, there := strangerAt(t, first), strangerAt(t, second)
	there.Header.Set("Cookie", sessionCopy(t, here, first.AdminToken))
	if !isSignedIn(there) {
		t.Fatal("the second server does not know the first one's session")
	}
	there.Post("/sign-out", nil)
	if isSignedIn(here) {
		t.Error("the session holds on the first server after signing out on the second")
	}
}
