package dashboards

import (
	"context"
	"slices"
	"strconv"

	"github.com/readback/readback"
)

// keyFile is the name under which the public key is downloaded.
const keyFile = "readback.pem"

// An earlierReading is a reading that a later one replaced. Its view is the run as it stood under the last receipt to rest on it.
type earlierReading struct {
	*runView
	// First numbers the receipt that the reading led to. Those of confirmations and overturnings after it rest on it too.
	First int
}

func (e earlierReading) anchor() string { return "reading-" + strconv.Itoa(e.First) }

// earlierReadings gives the readings that were replaced, newest first.
func (d *Dashboard) earlierReadings(ctx context.Context, by readback.Token, v *runView) (earlier []earlierReading) {
	first := 1
	for n := 1; n < max(len(v.Receipts), v.Attempt()); n++ {
		then := &runView{Run: readback.Run{ID: v.ID, Erased: v.Erased, Receipts: v.Receipts[:n], Sources: v.SourcesOf(n)}, Content: v.Content}
		if n < v.Attempt() {
			then.Checks = v.Attempts.Earlier[n-1].Checks
		} else if review := v.ReviewOf(n + 1); review != nil && review.Action == readback.ReviewReread {
			then.Checks = review.EarlierChecks
		} else if v.Lasts == nil || v.Lasts.Issued != n+1 {
			continue
		}
		if len(then.Sources) > 0 {
			earlier = append(earlier, earlierReading{then, first})
		}
		first = n + 1
	}
	slices.Reverse(earlier)
	fetched := 0
	for _, e := range earlier {
		e.Readings = d.readings(ctx, by, e.runView, &fetched)
	}
	return earlier
}

// readingBehind gives the replaced reading on which a receipt rests, or nil.
func (v *runView) readingBehind(receipt int) *earlierReading {
	for i, e := range v.Earlier {
		if e.First <= receipt && receipt <= len(e.Receipts) {
			return &v.Earlier[i]
		}
	}
	return nil
}
