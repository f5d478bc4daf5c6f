package httpapi

import (
	"bytes"
	"crypto/sha256"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

// list joins pages, and notices when they do not add up to one list. An item read twice
// would look like a duplicate in the world, and one skipped like work not done.
type list struct {
	items    []contract.Value
	requests map[string]bool
	bodies   map[[sha256.Size]byte]bool
	byID     map[string]contract.Value
	// counted is a page that stated a total, if any did.
	counted contract.Page
}

func requestKey(r contract.Request) string { return r.URL.RequestURI() + " " + string(r.Body) }

func (l *list) add(request contract.Request, body []byte, page contract.Page) error {
	items, ok := page.Items.Items()
	if !ok {
		return reading.Unresolvedf(readback.ReasonWrongType, "the source has several pages, but items is not a list; point items at the list in each page")
	}
	if l.requests == nil {
		l.requests, l.bodies, l.byID = map[string]bool{}, map[[sha256.Size]byte]bool{}, map[string]contract.Value{}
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
	if err := l.checkNew(items); err != nil {
		return err
	}
	l.items = append(l.items, items...)
	return nil
}

// checkNew refuses an item with an id that an earlier page held too. Twins within one page are data.
func (l *list) checkNew(items []contract.Value) error {
	ids := make([]string, len(items))
	for i, item := range items {
		if id, ok := item.Field("id"); ok && !id.IsNull() {
			ids[i] = string(id.JSON())
			if earlier, seen := l.byID[ids[i]]; seen && bytes.Equal(earlier.JSON(), item.JSON()) {
				return reading.Unresolvedf(readback.ReasonIncomplete,
					"the pages overlap, so the list moved while it was being read or next is wrong; two pages hold the item %s", ids[i])
			}
		}
	}
	for i, id := range ids {
		if id != "" {
			l.byID[id] = items[i]
		}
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

func (l *list) whole() (contract.Value, error) {
	return contract.List(l.items), checkTotal(l.counted, len(l.items))
}

func checkTotal(page contract.Page, read int) error {
	if page.HasTotal && page.Total != int64(read) {
		return reading.Unresolvedf(readback.ReasonIncomplete, "the source counts %d items, but %d were read; check next and total", page.Total, read)
	}
	return nil
}
