package world_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/internal/demo/world"
)

type page struct {
	Data    []world.Refund
	HasMore bool `json:"has_more"`
}

func call(t *testing.T, w *world.World, method, target, key string) (status int, p page) {
	t.Helper()
	request, recorder := httptest.NewRequestWithContext(t.Context(), method, target, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+key)
	w.ServeHTTP(recorder, request)
	if err := json.Unmarshal(recorder.Body.Bytes(), &p); err != nil {
		t.Fatal(err)
	}
	return recorder.Code, p
}

func list(t *testing.T, w *world.World, query string) page {
	t.Helper()
	status, p := call(t, w, http.MethodGet, "/v1/refunds?"+query, world.ReadKey)
	if status != http.StatusOK {
		t.Fatalf("list %s: status %d", query, status)
	}
	return p
}

func TestIdempotencyKeyOutlivesALostReply(t *testing.T) {
	w := world.New()
	server := httptest.NewServer(w)
	defer server.Close()
	client, request := world.NewClient(server.URL), world.NewRequest("o", 100)
	defer client.Close()
	refused := func(request world.Request, want int) {
		t.Helper()
		_, err := client.Refund(t.Context(), request, "k")
		if refusal, ok := errors.AsType[*world.Error](err); !ok || refusal.Status != want {
			t.Errorf("got %v, want status %d", err, want)
		}
	}
	w.SetQuirks("o", world.Quirks{LosesReply: true})
	refused(world.NewRequest("o", 0), http.StatusBadRequest)
	refused(request, http.StatusGatewayTimeout)
	refused(world.NewRequest("o", 200), http.StatusBadRequest)
	refund, err := client.Refund(t.Context(), request, "k")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]world.Refund{refund}, list(t, w, "order=o").Data); diff != "" {
		t.Error(diff)
	}
}

func TestRefundLagsThenPendsThenFails(t *testing.T) {
	clock := clockwork.NewFakeClock()
	w := world.New(world.WithClock(clock))
	w.SetQuirks("o", world.Quirks{Lag: time.Second, PendingFor: 2 * time.Second, Fails: true})
	w.Put(world.NewRequest("o", 100))
	for _, want := range [][]string{nil, {world.Pending}, {world.Failed}} {
		var got []string
		for _, refund := range list(t, w, "order=o").Data {
			got = append(got, refund.Status)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		clock.Advance(time.Second)
	}
}

func TestListsPageNewestFirst(t *testing.T) {
	w := world.New()
	older, newer := w.Put(world.NewRequest("o", 1)), w.Put(world.NewRequest("o", 2))
	w.Put(world.NewRequest("other", 3))
	got := []page{list(t, w, "order=o&limit=1"), list(t, w, "customer=cus_o&starting_after="+newer.ID)}
	if diff := cmp.Diff([]page{{[]world.Refund{newer}, true}, {[]world.Refund{older}, false}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestKeys(t *testing.T) {
	w := world.New()
	expect := func(method, key string, want int) {
		t.Helper()
		if got, _ := call(t, w, method, "/v1/refunds?order=o", key); got != want {
			t.Errorf("%s with %q: status %d, want %d", method, key, got, want)
		}
	}
	expect(http.MethodGet, "", http.StatusUnauthorized)
	expect(http.MethodPost, world.ReadKey, http.StatusForbidden)
	w.SetExpired(world.ReadKey, true)
	expect(http.MethodGet, world.ReadKey, http.StatusUnauthorized)
	expect(http.MethodGet, world.AgentKey, http.StatusOK)
	w.SetExpired(world.ReadKey, false)
	expect(http.MethodGet, world.ReadKey, http.StatusOK)
}
