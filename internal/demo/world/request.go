package world

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
)

// Request asks for a refund.
type Request struct {
	Order    string `json:"order"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
	Customer string `json:"customer"`
	// Payment is the number of the payment that is paid back. It may be left out.
	Payment int64 `json:"payment,omitempty"`
}

// NewRequest asks to pay an order back in US cents, to a customer who has no other order.
func NewRequest(order string, cents int64) Request {
	return Request{Order: order, Cents: cents, Currency: "usd", Customer: "cus_" + order}
}

// Params gives the params of a run whose objective is this refund.
func (r Request) Params() json.RawMessage {
	params, _ := json.Marshal(r) // text and integers always encode
	return params
}

func (r Request) form() url.Values {
	return url.Values{
		"order":    {r.Order},
		"amount":   {strconv.FormatInt(r.Cents, 10)},
		"currency": {r.Currency},
		"customer": {r.Customer},
		"payment":  {strconv.FormatInt(r.Payment, 10)},
	}
}

func parseRequest(r *http.Request) (Request, error) {
	request := Request{Order: r.PostFormValue("order"), Currency: r.PostFormValue("currency"), Customer: r.PostFormValue("customer")}
	if request.Order == "" || request.Currency == "" || request.Customer == "" {
		return Request{}, errors.New("order, currency and customer are required")
	}
	var err error
	if request.Cents, err = strconv.ParseInt(r.PostFormValue("amount"), 10, 64); err != nil || request.Cents <= 0 {
		return Request{}, errors.New("amount must be a positive whole number of cents")
	}
	if request.Payment, err = strconv.ParseInt(cmp.Or(r.PostFormValue("payment"), "0"), 10, 64); err != nil {
		return Request{}, errors.New("payment must be a whole number")
	}
	return request, nil
}
