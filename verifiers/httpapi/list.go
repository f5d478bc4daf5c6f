package httpapi

import (
	"cmp"
	"crypto/sha256"
	"maps"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// list joins pages, and notices when they do not add up to one list. An item read twice
// would look like a duplicate in the world, and one skipped like work not done.
type list struct {
	items    []expr.Value
	requests map[string]bool
	bodies   map[[sha256.Size]byte]bool
	seen     map[string]bool
	// totals are the counts that the first page volunteered.
	totals map[string]int
	// counted is a page that stated a total, if any did.
	counted contract.Page
}

func requestKey(r contract.Request) string { return r.URL.RequestURI() + " " + string(r.Body) }

func (l *list) add(source *contract.Source, request contract.Request, body []byte, page contract.Page) error {
	items, ok := page.Items.Items()
	if !ok {
		return reading.Unresolvedf(readback.ReasonWrongType, "the source has several pages, but items is not a list; point items at the list in each page")
	}
	if l.requests == nil {
		l.requests, l.bodies, l.seen = map[string]bool{}, map[[sha256.Size]byte]bool{}, map[string]bool{}
	}
	l.requests[requestKey(request)] = true
	if len(items) > 0 {
		digest := sha256.Sum256(body)
		if l.bodies[digest] {
			return errLoop
		}
		l.bodies[digest] = true
	}
	if page.HasTotal {
		if l.counted.HasTotal && l.counted.Total != page.Total {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the total went from %d to %d while the list was being read", l.counted.Total, page.Total)
		}
		l.counted = page
	}
	if err := cmp.Or(l.checkTotals(page), l.checkNew(source, items)); err != nil {
		return err
	}
	l.items = append(l.items, items...)
	return nil
}

// checkTotals notices a list that changes while it is read, by a count that the first page gave for all of them.
func (l *list) checkTotals(page contract.Page) error {
	if l.totals == nil {
		l.totals = map[string]int{}
		maps.Copy(l.totals, page.Totals)
	}
	for path, first := range l.totals {
		if now, stated := page.Totals[path]; stated && now != first {
			return reading.Unresolvedf(readback.ReasonIncomplete, "%s went from %d to %d while the list was being read", path, first, now)
		}
	}
	return nil
}

// checkNew refuses an item that an earlier page held too. Twins within one page are data.
func (l *list) checkNew(source *contract.Source, items []expr.Value) error {
	identities := make([]string, len(items))
	for i, item := range items {
		if identities[i] = source.Identity(item); l.seen[identities[i]] {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the pages overlap, so the list moved while it was being read or next is wrong; "+
				"if these are two items, give the source a key that tells them apart. Two pages hold %s", identities[i])
		}
	}
	for _, identity := range identities {
		l.seen[identity] = true
	}
	return nil
}

var errLoop = reading.Unresolvedf(readback.ReasonIncomplete, "the pages go round in a loop; check that next uses the parameter that the source pages by")

func (l *list) checkUnread(next contract.Request) error {
	if l.requests[requestKey(next)] {
		return errLoop
	}
	return nil
}

// whole gives the list, whose pages held so many rows before items filtered them.
func (l *list) whole(rows int) (expr.Value, error) {
	for path, total := range l.totals {
		if total != rows {
			return expr.Value{}, reading.Unresolvedf(readback.ReasonIncomplete,
				"%s counts %d items, but %d were read; check next, or name the count of this list with total", path, total, rows)
		}
	}
	return expr.List(l.items), checkTotal(l.counted, len(l.items))
}

func checkTotal(page contract.Page, read int) error {
	if page.HasTotal && page.Total != int64(read) {
		return reading.Unresolvedf(readback.ReasonIncomplete, "the source counts %d items, but %d were read; check next and total", page.Total, read)
	}
	return nil
}
