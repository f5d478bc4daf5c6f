package activity_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/lineage/store"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// watched is a real store that counts the rows that it is sent, and can lose its replies.
type watched struct {
	*store.Store
	rows int
	err  error
}

func (w *watched) SaveRejections(ctx context.Context, process uuid.UUID, rows []rpc.RefusedCalls) error {
	w.rows += len(rows)
	return errors.Join(w.Store.SaveRejections(ctx, process, rows), w.err)
}

func (w *watched) SaveTokenUses(ctx context.Context, uses map[string]time.Time) error {
	w.rows += len(uses)
	return errors.Join(w.Store.SaveTokenUses(ctx, uses), w.err)
}

func TestRecorder(t *testing.T) {
	t.Parallel()
	opened, err := store.Open(t.Context(), testkit.ClickHouse(t))
	must.OK(t, err)
	defer opened.Close()
	store, clock := &watched{Store: opened}, clockwork.NewFakeClockAt(time.Now().Truncate(time.Hour))
	r := activity.NewRecorder(store, clock, slog.New(slog.DiscardHandler))
	stored := func(token string) (rows int, calls uint64) {
		t.Helper()
		must.OK(t, r.Flush(t.Context()))
		list, err := store.Rejections(t.Context(), token, 10_000)
		must.OK(t, err)
		for _, row := range list {
			calls += row.Count
		}
		return len(list), calls
	}

	for range 1000 {
		r.Used(readback.Token{Name: "busy"})
		r.Used(readback.Token{Name: "of-a-run", Role: readback.RoleCapability})
		clock.Advance(100 * time.Millisecond)
	}
	stored("")
	stored("")
	uses, err := store.TokenUses(t.Context())
	if want := clock.Now().Truncate(time.Minute); err != nil || store.rows != 1 || !uses["busy"].Equal(want) {
		t.Errorf("1000 calls wrote %d rows: %v, %v; want one at %s", store.rows, uses, err, want)
	}

	for i := range 5000 {
		r.Refused(rpc.Refusal{Token: "loud", Status: 400, Cause: fmt.Sprint(i)})
	}
	quiet := rpc.Refusal{Token: "quiet", Status: 409}
	r.Refused(quiet)
	if rows, _ := stored("loud"); rows != activity.KindsPerSender {
		t.Errorf("one sender has %d rows", rows)
	}
	if rows, _ := stored("quiet"); rows != 1 {
		t.Error("a flood hid another sender's refusal")
	}
	for i := range 5000 {
		r.Refused(rpc.Refusal{Token: fmt.Sprint("sender-", i), Status: 400})
	}
	if rows, calls := stored(""); rows != activity.KindsPerHour || calls != 10_001 {
		t.Errorf("10001 refusals are stored as %d, in %d rows", calls, rows)
	}

	clock.Advance(time.Hour)
	r.Refused(quiet)
	store.err = errors.New("the reply was lost")
	if r.Flush(t.Context()) == nil {
		t.Error("a failed save was not reported")
	}
	store.err = nil
	other := activity.NewRecorder(store, clock, slog.New(slog.DiscardHandler))
	other.Refused(quiet)
	must.OK(t, other.Flush(t.Context()))
	if rows, calls := stored("quiet"); rows != 2 || calls != 3 {
		t.Errorf("over two hours, two processes and a repeated save: %d calls in %d rows, want 3 in 2", calls, rows)
	}
}
