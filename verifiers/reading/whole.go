package reading

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

// Whole makes a source's value of a Go value that a rung has worked out in one piece, as if its JSON were the only page of a reply.
// what names its parts in a message, such as "results".
func (j Job) Whole(value any, what string, now time.Time) (expr.Value, error) {
	text, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = errors.Join(j.Meter.Reserve(len(text)), j.Meter.Page(len(text)))
	}
	if err != nil {
		return expr.Value{}, err
	}
	body, err := expr.Decode(text)
	if err != nil {
		return expr.Value{}, Unresolvedf(readback.ReasonTooLarge, "the %s are refused: %v", what, err)
	}
	page, err := j.Page(contract.Reply{Body: body, Now: now})
	return page.Items, err
}
