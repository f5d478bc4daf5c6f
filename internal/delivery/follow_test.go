package delivery_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const secretPath = "/hooks/T0PSECRET"

type message struct {
	header http.Header
	body   []byte
}

// A receiver answers 503 while it is down, and keeps both what it took and what it turned away.
type receiver struct {
	url  string
	down atomic.Bool

	mu             sync.Mutex
	taken, refused []message
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.down.Load() {
			r.refused = append(r.refused, message{request.Header, body})
			http.Error(w, "cannot serve "+request.URL.Path, http.StatusServiceUnavailable)
			return
		}
		r.taken = append(r.taken, message{request.Header, body})
	}))
	t.Cleanup(site.Close)
	r.url = site.URL + secretPath
	return r
}

func (r *receiver) messages() (taken, refused []message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.taken), slices.Clone(r.refused)
}

// counter sends "LEAF:N" for the Nth receipt that it delivers, and keeps N as its state.
func (r *receiver) counter(t *testing.T, fromStart bool) delivery.Destination {
	endpoint, err := delivery.ParseEndpoint(r.url)
	if err != nil {
		t.Fatal(err)
	}
	return delivery.Destination{
		Name: delivery.Name("counter", r.url), Kinds: []record.LeafKind{record.LeafReceipt}, FromStart: fromStart,
		Deliver: func(ctx context.Context, leaf record.Leaf, state []byte) ([]byte, error) {
			n, _ := strconv.Atoi(string(state))
			return []byte(strconv.Itoa(n + 1)), endpoint.Post(ctx, nil, fmt.Appendf(nil, "%d:%d", leaf.Index, n+1))
		},
	}
}

func (r *receiver) wantCounted(t *testing.T, leaves []uint64) {
	t.Helper()
	var got, want []string
	taken, _ := r.messages()
	for _, m := range taken {
		got = append(got, string(m.body))
	}
	for i, leaf := range leaves {
		want = append(want, fmt.Sprintf("%d:%d", leaf, i+1))
	}
	if !slices.Equal(got, want) {
		t.Errorf("received %v, want %v", got, want)
	}
}

// await waits until the ith destination is as wanted.
func await(t *testing.T, s *servertest.Server, i int, wanted func(rpc.Delivery) bool) (d rpc.Delivery) {
	t.Helper()
	for saw := range must.Poll(t, "the delivery is as wanted") {
		list, err := client.Get[rpc.DeliveryList](t.Context(), s.Admin, "/v1/deliveries")
		if err != nil {
			t.Fatal(err)
		}
		if d = list.Deliveries[i]; wanted(d) {
			break
		}
		saw(d)
	}
	return d
}

func caughtUp(d rpc.Delivery) bool { return d.Lag == 0 && d.LastError == "" }
func failing(d rpc.Delivery) bool  { return d.LastError != "" }

// A shop has refunds made and claimed.
type shop struct {
	*servertest.Server
	world  *world.World
	orders int
}

func newShop(t *testing.T, option func(*server.Config)) *shop {
	s := &shop{Server: servertest.Start(t, option), world: world.New()}
	site := httptest.NewServer(s.world)
	t.Cleanup(site.Close)
	s.Apply(t, world.RefundContract(site.URL, 0, time.Second))
	return s
}

// refund opens and claims n runs that each refund so many cents of 4200, and gives their receipts' leaves in order.
func (s *shop) refund(t *testing.T, n int, cents int64) (leaves []uint64) {
	t.Helper()
	var ids []readback.RunID
	for range n {
		s.orders++
		request := world.NewRequest(fmt.Sprint("order-", s.orders), 4200)
		run, err := s.Admin.Open(t.Context(), readback.Opening{Contract: "refund", Key: request.Order, Params: request.Params(), Versions: versions})
		if err != nil {
			t.Fatal(err)
		}
		request.Cents = cents
		s.world.Put(request)
		if _, err := client.Post[readback.Run](t.Context(), s.Admin, "/v1/claims", map[string]any{"run": run.ID, "status": "done"}); err != nil {
			t.Fatal(err)
		}
		ids = append(ids, run.ID)
	}
	for _, id := range ids {
		leaves = append(leaves, s.Finished(t, id).Receipts[0].Leaf)
	}
	slices.Sort(leaves)
	return leaves
}

var versions = readback.Versions{"agent": "1"}

func TestOutageAndRestartLoseNothing(t *testing.T) {
	steady, flaky := newReceiver(t), newReceiver(t)
	var log bytes.Buffer
	s := newShop(t, func(c *server.Config) {
		c.Destinations = []delivery.Destination{flaky.counter(t, false), steady.counter(t, false)}
		c.Log = slog.New(slog.NewTextHandler(&log, nil))
	})
	leaves := s.refund(t, 2, 4200)
	await(t, s.Server, 0, caughtUp)

	flaky.down.Store(true)
	leaves = append(leaves, s.refund(t, 300, 4200)...) // more than a page
	await(t, s.Server, 1, caughtUp)
	steady.wantCounted(t, leaves)
	stuck := await(t, s.Server, 0, failing)
	if stuck.Next != leaves[2] || stuck.Lag != 300 || stuck.FailingSince.IsZero() || stuck.LastError != "the destination answered 503 Service Unavailable" {
		t.Errorf("during the outage: %+v", stuck)
	}

	s.Restart(t)
	flaky.down.Store(false)
	if d := await(t, s.Server, 0, caughtUp); !d.FailingSince.IsZero() || !d.DeliveredAt.After(stuck.DeliveredAt) {
		t.Errorf("after the outage: %+v", d)
	}
	flaky.wantCounted(t, leaves)
	steady.wantCounted(t, leaves)

	// A late report from before the restart must not set the cursor back.
	if err := s.Service.Ledger.Advance(t.Context(), record.Progress{Name: stuck.Name, From: stuck.Next, To: stuck.Next + 1}); err != nil {
		t.Fatal(err)
	}
	if c, err := s.Service.Ledger.Cursor(t.Context(), stuck.Name); err != nil || string(c.State) != "302" || c.Lag != 0 {
		t.Errorf("after a stale report: %+v, %v", c, err)
	}
	if _, err := client.Get[rpc.DeliveryList](t.Context(), s.Token(t, "bot", readback.RoleAgent), "/v1/deliveries"); err == nil {
		t.Error("an agent read the deliveries")
	}

	entries, err := s.Service.Store.Entries(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
	kept := fmt.Sprintf("%s %s", entries, &log)
	if !strings.Contains(log.String(), stuck.Name) || strings.Contains(kept, secretPath) {
		t.Errorf("want the destination's name and not its URL in:\n%s", kept)
	}
}

func TestWhereANewDestinationStarts(t *testing.T) {
	fromEnd, fromStart := newReceiver(t), newReceiver(t)
	first := fromStart.counter(t, true)
	first.Name, first.Kinds = "wants-nothing", []record.LeafKind{"other"}
	destinations := []delivery.Destination{first, first} // a repeat is one destination
	s := newShop(t, func(c *server.Config) { c.Destinations = destinations })
	before := s.refund(t, 2, 4200)
	await(t, s.Server, 0, caughtUp)

	destinations[0], destinations[1] = fromEnd.counter(t, false), fromStart.counter(t, true)
	s.Restart(t)
	after := s.refund(t, 1, 4200)
	await(t, s.Server, 0, caughtUp)
	await(t, s.Server, 1, caughtUp)
	fromEnd.wantCounted(t, after)
	fromStart.wantCounted(t, slices.Concat(before, after))
}

func TestErrorsQuoteNoPartOfTheURL(t *testing.T) {
	serve := func(handler http.HandlerFunc) *httptest.Server {
		site := httptest.NewServer(handler)
		t.Cleanup(site.Close)
		return site
	}
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	for want, site := range map[string]*httptest.Server{
		"the destination answered 302 Found": serve(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == secretPath {
				http.Redirect(w, r, "/sign-in", http.StatusFound)
			}
		}),
		"the connection ended without a proper answer":                                      serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		"the destination's certificate is not trusted, has expired, or is for another name": untrusted,
	} {
		endpoint, err := delivery.ParseEndpoint(site.URL + secretPath)
		if err != nil {
			t.Fatal(err)
		}
		if err := endpoint.Post(t.Context(), nil, nil); err == nil || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, bad := range []string{"", "hooks.example" + secretPath, "ftp://hooks.example" + secretPath, "https://" + secretPath, "https://a b" + secretPath} {
		if _, err := delivery.ParseEndpoint(bad); err == nil || strings.Contains(err.Error(), secretPath) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestTheFirstLeafIsNotPassedBeforeItIsStored(t *testing.T) {
	s := servertest.Start(t)
	if _, next, err := s.Service.Store.LeavesFrom(t.Context(), 0, []record.LeafKind{record.LeafReceipt}, 1); next != 0 || err != nil {
		t.Errorf("an empty log goes on at leaf %d: %v", next, err)
	}
}
