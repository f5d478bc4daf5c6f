// Package wire is the one JSON encoding of Readback's own messages and records.
//
// It leaves embedded raw JSON byte for byte as it is, so a digest taken over
// evidence or a claim still holds after any number of hops.
package wire

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Text quoted from a source may be any bytes, and must not make a record unwritable.
// Input is checked for duplicate names where it enters, so they are not looked for again.
var options = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.PreserveRawStrings(true),
)

// Marshal encodes v, with map keys in order.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, options) }

// Write is [Marshal] for a message that may be large, and ends it with a newline.
func Write(w io.Writer, v any) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, options), v, options)
}

// Unmarshal decodes data into v.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, options) }

var onlyKnown = json.JoinOptions(options, json.RejectUnknownMembers(true))

// UnmarshalKnown is [Unmarshal], but fails at a member that v has no field for.
func UnmarshalKnown(data []byte, v any) error { return json.Unmarshal(data, v, onlyKnown) }
