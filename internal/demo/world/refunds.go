package world

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// The statuses of a refund.
const (
	Pending   = "pending"
	Succeeded = "succeeded"
	Failed    = "failed"
)

const (
	defaultPageSize = 10
	maxPageSize     = 100
)

// Refund is a refund as the API shows it.
type Refund struct {
	ID       string `json:"id"`
	Object   string `json:"object"`
	Order    string `json:"order"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	Customer string `json:"customer"`
	Payment  int64  `json:"payment"`
	Status   string `json:"status"`
	Created  int64  `json:"created"`
}

// entry is a refund with its future, which is fixed when it is accepted.
type entry struct {
	id                         string
	request                    Request
	created, visible, finishes time.Time
	outcome                    string
}

func (e *entry) at(now time.Time) Refund {
	status := e.outcome
	if now.Before(e.finishes) {
		status = Pending
	}
	r := e.request
	return Refund{
		ID: e.id, Object: "refund", Order: r.Order, Amount: r.Cents, Currency: r.Currency,
		Customer: r.Customer, Payment: r.Payment, Status: status, Created: e.created.Unix(),
	}
}

// refundBook indexes the entries, so that a list costs the same however many others there are.
type refundBook struct {
	byOrder, byCustomer map[string][]*entry
	byIdempotencyKey    map[string]*entry
}

func newRefundBook() refundBook {
	return refundBook{map[string][]*entry{}, map[string][]*entry{}, map[string]*entry{}}
}

// Put books a refund directly, as if someone had asked for it over the API.
func (w *World) Put(request Request) Refund {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.accept(request).at(w.clock.Now())
}

// accept needs the write lock.
func (w *World) accept(request Request) *entry {
	now, quirks := w.clock.Now(), w.quirks[request.Order]
	e := &entry{
		id: "re_" + rand.Text()[:16], request: request, outcome: Succeeded,
		created: now, visible: now.Add(quirks.Lag), finishes: now.Add(quirks.PendingFor),
	}
	if quirks.Fails {
		e.outcome = Failed
	}
	w.book.byOrder[request.Order] = append(w.book.byOrder[request.Order], e)
	w.book.byCustomer[request.Customer] = append(w.book.byCustomer[request.Customer], e)
	return e
}

func (w *World) createRefund(rw http.ResponseWriter, r *http.Request) {
	request, err := parseRequest(r)
	if err != nil {
		refuse(rw, http.StatusBadRequest, "parameter_invalid", err.Error())
		return
	}
	key := r.Header.Get("Idempotency-Key")

	w.mu.Lock()
	e, replayed := w.book.byIdempotencyKey[key]
	if !replayed {
		e = w.accept(request)
		if key != "" {
			w.book.byIdempotencyKey[key] = e
		}
	}
	lost := w.quirks[request.Order].LosesReply && !replayed
	w.mu.Unlock()

	switch {
	case e.request != request:
		refuse(rw, http.StatusBadRequest, "idempotency_key_in_use", "This key was first sent with other parameters.")
	case lost:
		refuse(rw, http.StatusGatewayTimeout, "timeout", "The request timed out.")
	default:
		rw.Header().Set("Idempotent-Replayed", strconv.FormatBool(replayed))
		answer(rw, http.StatusOK, e.at(w.clock.Now()))
	}
}

// listing is one page of refunds.
type listing struct {
	Object   string   `json:"object"`
	Data     []Refund `json:"data"`
	HasMore  bool     `json:"has_more"`
	NextPage string   `json:"next_page,omitempty"`
}

// matching gives the refunds that a query selects and the replica already shows, newest first.
func (w *World) matching(query url.Values) ([]Refund, Quirks) {
	now := w.clock.Now()
	w.mu.RLock()
	defer w.mu.RUnlock()
	order, customer := query.Get("order"), query.Get("customer")
	entries := w.book.byOrder[order]
	if order == "" {
		entries = w.book.byCustomer[customer]
	}
	refunds := make([]Refund, 0, len(entries))
	for _, e := range slices.Backward(entries) {
		if !now.Before(e.visible) && (customer == "" || e.request.Customer == customer) {
			refunds = append(refunds, e.at(now))
		}
	}
	return refunds, w.quirks[order]
}

func pageOf(refunds []Refund, start int, query url.Values, quirks Quirks) listing {
	limit, _ := strconv.Atoi(query.Get("limit"))
	size := min(cmp.Or(quirks.PageSize, max(limit, 0), defaultPageSize), maxPageSize)
	end := min(start+size, len(refunds))
	return listing{Object: "list", Data: refunds[start:end], HasMore: end < len(refunds)}
}

// listRefunds pages by the id of the last refund seen.
func (w *World) listRefunds(rw http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	refunds, quirks := w.matching(query)
	start := 0
	if after := query.Get("starting_after"); after != "" && quirks.Fault != PageLoop {
		start = 1 + slices.IndexFunc(refunds, func(r Refund) bool { return r.ID == after })
		if start == 0 {
			refuse(rw, http.StatusBadRequest, "resource_missing", "starting_after names no refund of this list.")
			return
		}
	}
	page := pageOf(refunds, start, query, quirks)
	switch {
	case quirks.Fault == PageLoop:
		page.HasMore = true
	case quirks.Fault == EmptyPage && start > 0:
		page.Data, page.HasMore = []Refund{}, true
	}
	quirks.Fault.serve(rw, page)
}

// searchRefunds pages by a token, which lets a reader get past an empty page.
func (w *World) searchRefunds(rw http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	refunds, quirks := w.matching(query)
	// A negative offset stands for an empty page in front of that offset.
	start, err := strconv.Atoi(cmp.Or(query.Get("page"), "0"))
	if err != nil || start > len(refunds) || start < -len(refunds) {
		refuse(rw, http.StatusBadRequest, "parameter_invalid", "page is not a token of this search.")
		return
	}
	page, next := listing{Data: []Refund{}, HasMore: true}, -start
	if start >= 0 {
		page = pageOf(refunds, start, query, quirks)
		if next = start + len(page.Data); quirks.Fault == EmptyPage {
			next = -next
		}
	}
	page.Object = "search_result"
	if page.HasMore {
		page.NextPage = strconv.Itoa(next)
	}
	quirks.Fault.serve(rw, page)
}
