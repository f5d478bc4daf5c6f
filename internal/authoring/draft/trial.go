package draft

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/paging"
)

// A trial finds out how one list goes on, by asking for parts of it and holding them against the rows that are known.
type trial struct {
	*Drafter
	ctx  context.Context //nolint:containedctx // A trial lasts for one call of Draft.
	keys api
	name string
	list place
	// key is the field that tells rows apart, if there is one.
	key string

	// whole is the reply to the address as it was given. small is that to probe, which asks for the shortest page that could be had.
	whole, small sheet
	probe        address
	sizeParam    string
	// parts are replies that are known to hold a part of the list.
	parts []sheet
	// paged is set once a request for a page has brought other rows than the address does.
	paged bool
	// trouble is a failure that says nothing of what was asked, after which nothing more is.
	trouble error
}

// A sheet is a reply, with the identity of each of its rows.
type sheet struct {
	reply contract.Reply
	ids   []string
	// listed is false for a refusal, or a reply of another shape.
	listed bool
}

func (t *trial) sheetOf(reply contract.Reply) sheet {
	rows, listed := t.list.in(reply).Items()
	// Some servers write no rows as null.
	s := sheet{reply: reply, listed: listed || reply.Body.IsNull()}
	for _, row := range rows {
		if t.key != "" {
			row, _ = row.Field(t.key)
		}
		s.ids = append(s.ids, row.ArgText())
	}
	return s
}

// pages gives the first two pages that a way leads to, or as many as there are.
func (t *trial) pages(at address, by next, n int) (sheets []sheet) {
	if t.trouble != nil {
		return nil
	}
	keys := t.keys
	keys.URL, keys.Next = at.String(), by
	replies, err := t.sample(t.ctx, keys, n)
	if reason := reasonOf(err); reason == readback.ReasonThrottled || reason == readback.ReasonUnreachable {
		t.trouble = err
	}
	for _, reply := range replies {
		sheets = append(sheets, t.sheetOf(reply))
	}
	return sheets
}

func (t *trial) ask(at address) sheet {
	if sheets := t.pages(at, next{}, 1); len(sheets) > 0 {
		return sheets[0]
	}
	return sheet{}
}

// heeded leaves out names that the source ignores, so that one request can rule out all.
func (t *trial) heeded(names []string, value string) []string {
	var distinct []string
	at := t.probe
	for _, name := range names {
		if !slices.Contains(distinct, name) {
			distinct, at = append(distinct, name), at.with(name, value)
		}
	}
	ids := t.ask(at).ids
	if slices.Equal(ids, t.small.ids) {
		return nil
	}
	t.paged = t.paged || len(ids) > 0
	return distinct
}

// agree reports whether two runs of rows are the same as far as both go.
func agree(a, b []string) bool {
	n := min(len(a), len(b))
	return n > 0 && slices.Equal(a[:n], b[:n])
}

// continues reports whether two pages are the start of the list: none of its known rows is skipped, and none comes twice.
func (t *trial) continues(first, second sheet) bool {
	both := slices.Concat(first.ids, second.ids)
	return len(first.ids) > 0 && len(second.ids) > 0 && agree(both, t.whole.ids) &&
		!slices.ContainsFunc(second.ids, func(id string) bool { return slices.Contains(first.ids, id) })
}

// named gives the parameters that the source itself suggests for a role, and then the usual ones.
func (t *trial) named(role paging.Role, usual string) (names []string) {
	for _, name := range t.address.names() {
		if paging.RoleOf(name) == role {
			names = append(names, name)
		}
	}
	for _, p := range places(t.whole.reply) {
		if len(p) > 1 && p[0] == "body" && p.role() == role {
			names = append(names, p.name())
		}
	}
	return append(names, strings.Fields(usual)...)
}

const (
	sizeParams = "limit per_page page_size pageSize perPage max-keys maxResults max_results page[size] $top size count first pagelen"
	// smallPage is the size of the pages that are tried.
	smallPage = 5
)

// shrink looks for the parameter that shortens a page. With it, a short list shows how a long one goes on.
func (t *trial) shrink() {
	t.probe, t.small = t.address, t.whole
	size := strconv.Itoa(min(len(t.whole.ids)/2, smallPage))
	if len(t.whole.ids) < 2 {
		return
	}
	for _, name := range t.heeded(t.named(paging.PageSize, sizeParams), size) {
		at := t.address.with(name, size)
		if s := t.ask(at); len(s.ids) < len(t.whole.ids) && agree(s.ids, t.whole.ids) {
			t.probe, t.small, t.sizeParam, t.paged, t.parts = at, s, name, true, append(t.parts, s)
			return
		}
	}
}

// enlarged asks for longer pages, if the list has more than one and the address names no size.
func (t *trial) enlarged() address {
	if t.sizeParam == "" || t.address.has(t.sizeParam) {
		return t.address
	}
	for _, size := range []int{1000, 100} {
		s := t.ask(t.address.with(t.sizeParam, strconv.Itoa(size)))
		switch got := len(s.ids); {
		case !agree(s.ids, t.whole.ids) || got < len(t.whole.ids):
			continue // it refuses the size, or falls back on its default
		case got == len(t.whole.ids):
			return t.address
		case paging.IsUsualSize(got):
			size = got // the most that it gives
		}
		return t.address.with(t.sizeParam, strconv.Itoa(size))
	}
	return t.address
}

// falseTotal finds a number that is named as the whole list's, and that followed the rows of each page.
func (t *trial) falseTotal() place {
	for _, p := range places(t.whole.reply) {
		countsOwnRows := func(s sheet) bool {
			n, ok := p.count(s.reply)
			return ok && n == len(s.ids)
		}
		if (p.role() == paging.Total || p.role() == paging.VagueTotal) && countsOwnRows(t.whole) &&
			slices.ContainsFunc(t.parts, func(s sheet) bool { return countsOwnRows(s) && len(s.ids) != len(t.whole.ids) }) {
			return p
		}
	}
	return nil
}

// maxTotals bounds the full readings of a list.
const maxTotals = 3

// totals gives the counts that stayed the same on a page with another number of rows, the likeliest first.
func (t *trial) totals() (found []place) {
	rank := func(p place) int {
		if paging.Counts(p.field(), t.list.name()) {
			return 1
		}
		role := p.role()
		if p.name() == "value" && len(p) > 2 {
			role = p[:len(p)-1].role() // as Elasticsearch writes its total
		}
		return map[paging.Role]int{paging.Total: 2, paging.VagueTotal: 3, paging.Count: 4}[role]
	}
	for _, p := range places(t.whole.reply) {
		total, ok := p.count(t.whole.reply)
		if !ok || rank(p) == 0 || total < len(t.whole.ids) || len(t.parts) == 0 {
			continue
		}
		if !slices.ContainsFunc(t.parts, func(part sheet) bool {
			n, ok := p.count(part.reply)
			return !ok || n != total || len(part.ids) >= total
		}) {
			found = append(found, p)
		}
	}
	slices.SortStableFunc(found, func(a, b place) int { return cmp.Compare(rank(a), rank(b)) })
	return found[:min(len(found), maxTotals)]
}
