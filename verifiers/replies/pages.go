package replies

import (
	"cmp"
	"crypto/sha256"
	"maps"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// Pages joins the pages of one job, and notices when they do not add up to one list. An item read
// twice would look like a duplicate in the world, and one skipped like work not done.
//
// For each page, a rung calls Take, and then Add or, for the last, End.
type Pages struct {
	Job reading.Job

	// count is how many pages were taken, and rows how many rows they held.
	count, rows int
	// proof is what they hold against the list being whole.
	proof expr.Proof

	items  []expr.Value
	bodies map[[sha256.Size]byte]bool
	seen   map[string]bool
	// totals are the counts that the first page volunteered.
	totals map[string]int
	// counted is a page that stated a total, if any did.
	counted contract.Page
}

// ErrLoop refuses pages that repeat.
var ErrLoop = reading.Unresolvedf(readback.ReasonIncomplete, "the pages go round in a loop; check that next uses the parameter that the source pages by")

// Take gives what the contract makes of a page. text is the reply's body as it was sent.
func (l *Pages) Take(reply contract.Reply, text []byte) (contract.Page, error) {
	l.count++
	reply.Later, reply.EarlierRows = l.count > 1, l.rows
	reply.Page = expr.Value{Raw: expr.ObjectOf(expr.Member{Name: "number", Value: types.Int(l.count)}, expr.Member{Name: "offset", Value: types.Int(l.rows)})}
	page, err := l.Job.Page(reply)
	if err != nil {
		return page, err
	}
	if page.Items.IsList() {
		l.rows += page.Rows
	} else {
		l.rows += rowsIn(reply.Body)
	}
	l.proof = l.proof.And(page.Holes).And(page.Inner)
	return page, checkRowsWhole(page.Items, text)
}

// End takes a page for the last, and gives the whole value.
func (l *Pages) End(reply contract.Reply, text []byte, page contract.Page) (expr.Value, error) {
	if err := l.conclude(reply, page); err != nil {
		return expr.Value{}, err
	}
	if l.count == 1 {
		return page.Items, checkTotal(page, page.Items.Count())
	}
	if err := l.Add(text, page); err != nil {
		return expr.Value{}, err
	}
	for path, total := range l.totals {
		if total != l.rows {
			return expr.Value{}, reading.Unresolvedf(readback.ReasonIncomplete,
				"%s counts %d items, but %d were read; check next, or name the count of this list with total", path, total, l.rows)
		}
	}
	return expr.List(l.items), checkTotal(l.counted, len(l.items))
}

// conclude notes how the list is known to be whole, after its last page. It fails if the list is known to be cut.
func (l *Pages) conclude(reply contract.Reply, page contract.Page) error {
	if err := cmp.Or(checkLastPage(reply.Body, page.Items, reply.Header), l.checkCounts(reply.Body, page, reply.Header)); err != nil {
		return err
	}
	switch proof := l.proof.And(page.Proof); {
	case proof.Cut && page.Items.IsList():
		return reading.Unresolvedf(readback.ReasonIncomplete, "%s", proof.Advice)
	case proof.Basis == readback.BasisUnproven && page.Tentative:
		return reading.Unresolvedf(readback.ReasonUnproven, "further rows could change what items gives: %s", proof.Advice)
	case proof.Basis == readback.BasisUnproven:
		l.Job.Meter.Unproven(proof.Advice)
	default:
		l.Job.Meter.Whole(proof.Basis)
	}
	return nil
}

// Add keeps the items of one of several pages.
func (l *Pages) Add(text []byte, page contract.Page) error {
	items, ok := page.Items.Items()
	if !ok {
		return reading.Unresolvedf(readback.ReasonWrongType, "the source has several pages, but items is not a list; point items at the list in each page")
	}
	if l.seen == nil {
		l.bodies, l.seen = map[[sha256.Size]byte]bool{}, map[string]bool{}
	}
	if len(items) > 0 {
		digest := sha256.Sum256(text)
		if l.bodies[digest] {
			return ErrLoop
		}
		l.bodies[digest] = true
	}
	if page.HasTotal {
		if l.counted.HasTotal && l.counted.Total != page.Total {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the total went from %d to %d while the list was being read", l.counted.Total, page.Total)
		}
		l.counted = page
	}
	if err := cmp.Or(l.checkTotals(page), l.checkNew(items)); err != nil {
		return err
	}
	l.items = append(l.items, items...)
	return nil
}

// checkTotals notices a list that changes while it is read, by a count that the first page gave for all of them.
func (l *Pages) checkTotals(page contract.Page) error {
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
func (l *Pages) checkNew(items []expr.Value) error {
	identities := make([]string, len(items))
	for i, item := range items {
		if identities[i] = l.Job.Source.Identity(item); l.seen[identities[i]] {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the pages overlap, so the list moved while it was being read or next is wrong; "+
				"if these are two items, give the source a key that tells them apart. Two pages hold %s", identities[i])
		}
	}
	for _, identity := range identities {
		l.seen[identity] = true
	}
	return nil
}

func checkTotal(page contract.Page, read int) error {
	if page.HasTotal && page.Total != int64(read) {
		return reading.Unresolvedf(readback.ReasonIncomplete, "the source counts %d items, but %d were read; follow the other pages, as in `next: {param: NAME, value: …}`, or correct total", page.Total, read)
	}
	return nil
}

// OnlyPage gives the items of a reply that has no next page, such as a tool's, which usually
// passes on an API's answer. Like a last page, it must report no failure and no further page.
func OnlyPage(job reading.Job, reply contract.Reply) (expr.Value, error) {
	text, pages := reply.Body.JSON(), Pages{Job: job}
	if _, err := (Answer{Body: text}).Decode(job.Source); err != nil {
		return expr.Value{}, err
	}
	page, err := pages.Take(reply, text)
	if err != nil {
		return expr.Value{}, err
	}
	return pages.End(reply, text, page)
}
