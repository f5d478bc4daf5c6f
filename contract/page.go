package contract

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// Reply is a successful answer to a Request.
type Reply struct {
	Body   expr.Value
	Header http.Header
	Now    time.Time
	// Page is what expressions see as page: a web page's own fields, or an API page's place in its list. See [Compiler.DeclarePage].
	Page expr.Value
	// Request is the address and body that were sent, in which a page size may stand.
	Request string
	// Later is set on a page after the first. EarlierRows sums the Rows of those before it.
	Later       bool
	EarlierRows int
}

// Page is what a contract makes of a Reply.
type Page struct {
	// Items is the value of `items`: by default the body. It need not be a list, but is not null.
	Items expr.Value
	// NextURL is the value of next.url, unchecked and possibly relative; "" at the end.
	NextURL string
	// Cursor is the value of next.value, to be passed to Request; null at the end.
	Cursor expr.Value
	// Total is the value of `total`, if HasTotal. One that is worked out from the rows is left out, as it proves nothing.
	Total    int64
	HasTotal bool
	paging.Findings
}

// Require holds a reply against `require`, for a rung that has no other use for [Read.Page].
func (r *Read) Require(reply Reply) error {
	_, err := r.require(reply)
	return err
}

// require gives a machine that sees the reply.
func (r *Read) require(reply Reply) (*expr.Machine, error) {
	m := &expr.Machine{Globals: slices.Clone(r.globals)}
	m.Globals[expr.SlotBody], m.Globals[expr.SlotPage] = reply.Body.Val(), reply.Page.Raw
	m.Globals[expr.SlotHeaders], m.Globals[expr.SlotNow] = expr.HeadersOf(reply.Header), types.Timestamp{Time: reply.Now.UTC()}
	for _, e := range r.source.require {
		outcome := m.Decide(e)
		if f, ok := outcome.(*expr.Fault); ok {
			return nil, unresolved(readback.ReasonRequirement, "cannot tell whether %s: %s", e, f)
		}
		if outcome != types.True {
			return nil, unresolved(readback.ReasonRequirement, "a requirement is not met: %s", m.Explain(e, false))
		}
	}
	return m, nil
}

// Page evaluates require, items, next and total. Link headers, unfollowed
// next-page markers and holding Total against the items read are the caller's.
func (r *Read) Page(reply Reply) (Page, error) {
	x := cmp.Or(r.source.Exchange, &Exchange{})
	m, err := r.require(reply)
	if err != nil {
		return Page{}, err
	}
	items, lists := reply.Body.Val(), []expr.ListUse(nil)
	if x.Items != nil {
		items, lists = m.ExportWithLists(x.Items)
	}
	page := Page{Items: expr.Value{Raw: items}}
	if f, ok := items.(*expr.Fault); ok {
		return Page{}, unresolved(f.Reason(readback.ReasonWrongType), "cannot find the items: %s", f)
	}
	// Only absent_on can say that something does not exist. A null is as often a hidden error.
	if page.Items.IsNull() {
		return Page{}, unresolved(readback.ReasonWrongType, "the reply holds null in place of the items")
	}
	next, err := marker(m, "next.url", x.NextURL, expr.KindText)
	if err != nil {
		return Page{}, err
	}
	if !next.IsNull() {
		page.NextURL = expr.TextOf(next.Raw)
	}
	if page.Cursor, err = marker(m, "next.value", x.NextCursor, expr.KindText, expr.KindNumber); err != nil {
		return Page{}, err
	}
	if page.HasTotal = x.Total != nil && x.Total.IsStated(); page.HasTotal {
		if page.Total, err = totalOf(m, x.Total); err != nil {
			return Page{}, err
		}
	}
	if r.source.Exchange != nil {
		page.Findings = r.source.lists().Prove(paging.Chunk{
			Machine: m, Items: x.Items, Value: items, Lists: lists, Request: reply.Request,
			EarlierRows: reply.EarlierRows, Later: reply.Later, Counted: page.HasTotal, Follows: x.follows(),
		})
	}
	return page, nil
}

func totalOf(m *expr.Machine, e *expr.Expression) (int64, error) {
	total, err := marker(m, "total", e, expr.KindText, expr.KindNumber)
	if err != nil {
		return 0, err
	}
	// Counts come as text when they are in a header.
	count, ok := expr.NumberOf(expr.TextOf(total.Val())).(types.Int)
	if total.IsNull() || !ok || count < 0 {
		return 0, unresolved(readback.ReasonIncomplete, "total is %s, not a count", expr.Show(total.Val()))
	}
	return int64(count), nil
}

// marker evaluates an expression on how far a list goes. Empty text, and no expression, give null.
func marker(m *expr.Machine, what string, e *expr.Expression, kinds ...expr.Kind) (expr.Value, error) {
	if e == nil {
		return expr.Value{}, nil
	}
	m.Refill()
	v := m.Export(e)
	if f, ok := v.(*expr.Fault); ok {
		return expr.Value{}, unresolved(readback.ReasonIncomplete, "cannot work out %s: %s", what, f)
	}
	if expr.KindOf(v) == expr.KindNull || expr.KindOf(v) == expr.KindText && expr.Length(v) == 0 {
		return expr.Value{}, nil
	}
	if !slices.Contains(kinds, expr.KindOf(v)) {
		return expr.Value{}, unresolved(readback.ReasonIncomplete, "%s is %s, but must be %s or null", what, expr.Show(v), kinds[0])
	}
	return expr.Value{Raw: v}, nil
}

// follows names the fields that next reads. It is nil if the source has no next.
func (x *Exchange) follows() []string {
	if x.NextURL == nil && x.NextCursor == nil {
		return nil
	}
	return append([]string{}, slices.Concat(x.NextURL.FieldNames(), x.NextCursor.FieldNames())...)
}
