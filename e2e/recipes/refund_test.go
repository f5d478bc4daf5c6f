package recipes

import (
	"testing"

	"github.com/readback/readback/internal/world"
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
