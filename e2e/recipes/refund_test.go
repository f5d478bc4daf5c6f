package recipes

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/standin/rest"
)

func TestRefund(t *testing.T) {
	asked := world.NewRequest("A-17", 1200)
	start := func(t *testing.T, quirks world.Quirks, amounts ...int64) *run {
		w := world.New()
		w.SetQuirks(asked.Order, quirks)
		for _, cents := range amounts {
			w.Put(world.NewRequest(asked.Order, cents))
		}
		return open(t, render(t, "refund", w)[0], asked.Params())
	}
	start(t, world.Quirks{}, 1200).catchesFaults()
	start(t, world.Quirks{}).want("REFUTED: refunded exactly once")
	start(t, world.Quirks{}, 1199).want("REFUTED: right amount")
	start(t, world.Quirks{PageSize: 1}, 1200, 1200).want("REFUTED: refunded exactly once")
	start(t, world.Quirks{Fails: true}, 1200).want("REFUTED: settled")
	start(t, world.Quirks{Fault: world.Throttled}, 1200).want("UNKNOWN: throttled")
	start(t, world.Quirks{Fault: world.NotFound}, 1200).want("UNKNOWN: bad_status")
}

// provider lists the refunds that it is given.
type provider struct {
	rest.Desk
	refunds []object
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Serve(w, r, func(http.Header, *http.Request) (int, any) {
		return http.StatusOK, object{"object": "list", "url": "/v1/refunds", "has_more": false, "data": p.refunds}
	})
}

func TestRefundAmongOthers(t *testing.T) {
	const once, day = "refunded exactly once", 24 * time.Hour
	asked, p := world.NewRequest("A-17", 1200), &provider{}
	asked.Currency = "USD"
	refund := func(cents int, status string, sinceOpening time.Duration) object {
		return object{
			"order": asked.Order, "customer": asked.Customer, "amount": cents, "currency": "usd", "status": status, "created": opened.Add(sinceOpening).Unix(),
		}
	}
	right, file := refund(1200, "succeeded", 0), render(t, "refund", p)[0]
	for name, c := range map[string]struct {
		refunds []object
		want    string
	}{
		"the currency in capitals":       {[]object{right}, "VERIFIED"},
		"after another partial refund":   {[]object{right, refund(500, "succeeded", -day)}, "VERIFIED"},
		"after one that is pending":      {[]object{right, refund(500, "pending", -day)}, "VERIFIED"},
		"after a failed attempt":         {[]object{right, refund(1200, "failed", 0)}, "VERIFIED"},
		"requires action":                {[]object{refund(1200, "requires_action", 0)}, "UNKNOWN: settled"},
		"an unknown status":              {[]object{refund(1200, "in_review", 0)}, "UNKNOWN: settled"},
		"a retry that is pending":        {[]object{refund(1200, "pending", 0), refund(1200, "failed", 0)}, "UNKNOWN: settled"},
		"another amount during the run":  {[]object{right, refund(500, "succeeded", time.Second)}, "UNKNOWN: " + once},
		"the same amount before the run": {[]object{right, refund(1200, "succeeded", -day)}, "UNKNOWN: " + once},
		"the same amount an hour before": {[]object{right, refund(1200, "succeeded", -time.Hour)}, "REFUTED: " + once},
		"two amounts before the run":     {[]object{refund(1200, "succeeded", -day), refund(500, "succeeded", -day)}, "UNKNOWN: " + once},
		"canceled":                       {[]object{refund(1200, "canceled", 0)}, "REFUTED: settled"},
		"only the other succeeded":       {[]object{refund(1200, "failed", 0), refund(500, "succeeded", -day)}, "REFUTED: " + once},
		"twice, after another":           {[]object{right, refund(1200, "pending", 0), refund(500, "succeeded", -day)}, "REFUTED: " + once},
		"twice before the run":           {[]object{refund(1200, "succeeded", -day), refund(1200, "succeeded", -day)}, "REFUTED: " + once},
		"in two halves":                  {[]object{refund(600, "succeeded", 0), refund(600, "succeeded", 0)}, "REFUTED: " + once},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range c.refunds {
				c.refunds[i]["id"] = fmt.Sprint("re_", i)
			}
			p.Do(func() { p.refunds = c.refunds })
			open(t, file, asked.Params()).want(c.want)
		})
	}
}
