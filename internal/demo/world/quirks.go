package world

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// Quirks are the ways in which the world misbehaves about one order. The zero value has none.
type Quirks struct {
	// Lag is how long a new refund stays out of lists.
	Lag time.Duration
	// PendingFor is how long a new refund stays pending.
	PendingFor time.Duration
	// Fails makes a new refund end as failed, though it was accepted.
	Fails bool
	// LosesReply books a new refund but answers 504. A replay of its idempotency key succeeds.
	LosesReply bool
	// PageSize overrides the size of the order's pages.
	PageSize int
	// Fault spoils the order's lists.
	Fault Fault
}

// SetQuirks replaces an order's quirks. Refunds that are already booked keep their future.
func (w *World) SetQuirks(order string, quirks Quirks) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.quirks[order] = quirks
}

// A Fault is one way to spoil a list.
type Fault uint8

// The faults.
const (
	NoFault       Fault = iota
	KeyExpired          // 401, as for an expired key
	Outage              // 503
	LoginPage           // an HTML sign-in form with status 200
	Throttled           // 403 with rate-limit headers
	NotFound            // 404
	CutOff              // the connection ends halfway through the body
	RenamedField        // amount is called amount_minor
	PaymentAsText       // payment is text instead of a number
	EmptyPage           // an empty page that has more follows each page
	PageLoop            // starting_after is ignored, and there is always more

	// The portal knows Outage, LoginPage, CutOff and PageLoop, and also these.

	SignInRedirect // a redirect to a sign-in form on another host
	EndlessSpinner // the app shows its first row and a spinner, and the rest never comes
	LateRows       // the app shows its first row and a spinner, and the rest comes after RowDelay
	VirtualList    // the scrolling app keeps only the rows that are in view
	RenamedClass   // rows have another class
	RenamedCell    // the amount's cell has another class
	FailedData     // the app's request for data fails, and it says that there are no refunds
	PostsOnLoad    // each page sends a POST as it loads
	DataByPost     // the app asks for its data by POST, and says that there are no refunds if that fails
	FoldedRows     // an order's page has all rows but its first in a closed details element
	UnknownPager   // an order's page calls its link to the next one something else
	TimedRows      // the app shows its first row and no spinner, and asks for the rest after TimerDelay
	ChangedTool    // list_refunds has another input schema
	ThrowingTool   // list_refunds fails
)

// RowDelay is how late LateRows are, and TimerDelay how late TimedRows are.
const (
	RowDelay   = 700 * time.Millisecond
	TimerDelay = 6 * time.Second
)

const loginPage = `<!doctype html><title>Sign in</title>
<form method="post" action="/login"><input name="email"><input name="password" type="password"></form>`

var paymentField = regexp.MustCompile(`"payment":(\d+)`)

func (f Fault) serve(rw http.ResponseWriter, page listing) {
	body, _ := json.Marshal(page) // text and integers always encode
	switch f {
	case KeyExpired:
		refuseExpired(rw)
		return
	case Outage:
		refuse(rw, http.StatusServiceUnavailable, "unavailable", "The service is down for maintenance.")
		return
	case Throttled:
		rw.Header().Set("X-RateLimit-Remaining", "0")
		refuse(rw, http.StatusForbidden, "rate_limit", "Rate limit exceeded.")
		return
	case NotFound:
		refuse(rw, http.StatusNotFound, "resource_missing", "No such order.")
		return
	case RenamedField:
		body = bytes.ReplaceAll(body, []byte(`"amount":`), []byte(`"amount_minor":`))
	case PaymentAsText:
		body = paymentField.ReplaceAll(body, []byte(`"payment":"$1"`))
	}
	rw.Header().Set("Content-Type", "application/json")
	switch f {
	case LoginPage:
		rw.Header().Set("Content-Type", "text/html; charset=utf-8")
		body = []byte(loginPage)
	case CutOff:
		rw.Header().Set("Content-Length", strconv.Itoa(len(body)))
		body = body[:len(body)/2]
	}
	_, _ = rw.Write(body) // it fails only when the caller has gone
}
