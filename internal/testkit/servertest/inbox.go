package servertest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
)

// Notification is a message as an [Inbox] keeps it. Its Data is filled in whole only if it is about a run.
type Notification = delivery.Notification[delivery.RunNews]

// Inbox is a webhook's receiver. It checks signatures and drops a repeated id, as a receiver should.
//
//	inbox := servertest.NewInbox(t)
//	s := servertest.Start(t, inbox.Option)
//	changes := inbox.Collect(t, s.Admin, delivery.RunChanged)
type Inbox struct {
	// URL and Secret are the values of --webhook and --webhook-secret.
	URL, Secret string

	mu       sync.Mutex
	ids      []string
	messages []Notification
}

// NewInbox listens until the test ends. Make it before the server.
func NewInbox(tb testing.TB) *Inbox {
	tb.Helper()
	secret, err := delivery.NewSecret()
	if err != nil {
		tb.Fatal(err)
	}
	in := &Inbox{Secret: string(secret[:len(secret)-1])}
	hook, err := standardwebhooks.NewWebhook(in.Secret)
	if err != nil {
		tb.Fatal(err)
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil { // the server stopped, and will send it again
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var message Notification
		if err = hook.Verify(body, r.Header); err == nil {
			err = wire.Unmarshal(body, &message)
		}
		if err != nil {
			tb.Errorf("the notification %s: %v", body, err)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		if id := r.Header.Get(standardwebhooks.HeaderWebhookID); !slices.Contains(in.ids, id) {
			in.ids, in.messages = append(in.ids, id), append(in.messages, message)
		}
	}))
	tb.Cleanup(site.Close)
	in.URL = site.URL
	return in
}

// Option has a server notify the inbox.
func (in *Inbox) Option(c *server.Config) {
	c.Webhooks, c.WebhookSecret = append(c.Webhooks, in.URL), in.Secret
}

// Collect waits until the whole log is delivered. It gives the messages so far that tell of any of the events, or all if none is named.
func (in *Inbox) Collect(tb testing.TB, admin client.API, events ...delivery.Event) []Notification {
	tb.Helper()
	name := delivery.Name("webhook", in.URL)
	for saw := range must.Poll(tb, "all is delivered") {
		list, err := client.Get[rpc.DeliveryList](tb.Context(), admin, "/v1/deliveries")
		must.OK(tb, err)
		saw(list)
		if slices.ContainsFunc(list.Deliveries, func(d rpc.Delivery) bool { return d.Name == name && d.Lag == 0 }) {
			break
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.messages), func(m Notification) bool {
		return len(events) > 0 && !slices.ContainsFunc(events, func(e delivery.Event) bool { return e == m.Type || slices.Contains(m.Data.Events, e) })
	})
}
