package delivery

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

// handled answers requests in the process, whatever host they name.
type handled struct{ http.HandlerFunc }

func (h handled) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Result(), nil
}

func TestSlackIsGivenTheTimeThatItAsksFor(t *testing.T) {
	const hook, bot = "slack://hook:T00000000-B00000000-XXXXXXXXXXXXXXXXXXXXXXXX@webhook", "slack://xoxb:000000000000-000000000000-XXXXXXXXXXXXXXXXXXXXXXXX@C0123"
	for _, c := range []struct {
		address, retryAfter, body string
		status                    int
		says                      string
		wait                      time.Duration
	}{
		{hook, "", "ok", 200, "", 0},
		{bot, "", `{"ok":true}`, 200, "", 0},
		{hook, "30", "rate_limited", 429, "429", 30 * time.Second},
		{bot, "7", `{"ok":false,"error":"ratelimited"}`, 429, "429", 7 * time.Second},
		{hook, "Fri, 01 Jan 2100 00:00:00 GMT", "<html>", 503, "503", maxRetryAfter},
		{hook, "", "no_service", 404, "Slack answered no_service", 0},
		{bot, "", `{"ok":false,"error":"channel_not_found"}`, 200, "Slack answered channel_not_found", 0},
		{bot, "", "<html>XXXX", 200, "not taken", 0},
	} {
		u, _ := url.Parse(c.address)
		sender, err := openSlack(u)
		if err != nil {
			t.Fatal(err)
		}
		sender.(*slackSender).client = &http.Client{Transport: handled{func(w http.ResponseWriter, r *http.Request) {
			sent, _ := io.ReadAll(r.Body)
			secret := r.URL.Path
			if c.address == bot {
				secret = r.Header.Get("Authorization")
			}
			if !strings.Contains(string(sent), "the title") || !strings.Contains(string(sent), "the text") || !strings.Contains(secret, "XXXX") {
				t.Errorf("%s got %s", r.URL, sent)
			}
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}}}
		err = withoutSecrets(sender.Send("the text", &types.Params{"title": "the title"}))
		if (err == nil) != (c.says == "") || err != nil && (!strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "XXXX")) || retryAfter(err) != c.wait {
			t.Errorf("%d %s: got %v, with a wait of %s", c.status, c.body, err, retryAfter(err))
		}
	}
}
