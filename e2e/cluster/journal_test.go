package cluster

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/servertest"
)

// Each server here has a NATS of its own, as when --nats is forgotten.
func TestARecordGetsNoSecondJournalUnasked(t *testing.T) {
	t.Parallel()
	keys, store := t.TempDir(), testkit.ClickHouse(t)
	get(server.SharedNATSConfig(keys))(t)
	shared := func(c *server.Config) { c.Keys, c.ClickHouse = keys, store }
	refusal := func(after uint64) (position uint64) {
		config := server.Config{Data: t.TempDir(), Listen: "127.0.0.1:0", NATSListen: "127.0.0.1:0", NewJournalAfter: after, Log: slog.New(slog.DiscardHandler)}
		shared(&config)
		s, err := server.Start(t.Context(), config)
		if err == nil {
			s.Close()
			t.Fatalf("with --new-journal-after %d, a second journal was begun", after)
		}
		wantError(t, err, "a second journal would fork its log")
		_, text, _ := strings.Cut(err.Error(), "--new-journal-after ")
		return get(strconv.ParseUint(text, 10, 64))(t)
	}

	first := servertest.Start(t, shared)
	kept := first.Token(t, "kept", readback.RoleReviewer)
	refusal(0)
	first.Close()
	position := refusal(0)
	refusal(position + 1)

	next := servertest.Start(t, shared, func(c *server.Config) { c.NewJournalAfter = position })
	// The lost journal may have had its revocation.
	_, err := next.Service.Authenticate(t.Context(), kept.Token)
	wantError(t, err, "is suspended")
	get(next.Service.Ledger.Confirm(t.Context(), rpc.Confirmation{}))(t)
	get(next.Service.Authenticate(t.Context(), kept.Token))(t)
	refusal(position)
}
