package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
)

// The most levels that JSON may have.
const (
	MaxNesting = 200
	// Evidence nests deeper than a reply can: it may wrap rows in a list, and an item in each row.
	MaxEvidenceNesting = 10 * MaxNesting
)

// ErrNesting is the cause when JSON is refused for its depth.
var ErrNesting = fmt.Errorf("it nests deeper than %d levels", MaxNesting)

// Decode reads one JSON value. It refuses duplicate names, invalid UTF-8 and nesting past 200.
func Decode(data []byte) (Value, error) {
	v, err := DecodeJSON(data, MaxNesting)
	return Value{v}, err
}

// CanonicalObject rewrites a user's JSON object with sorted keys and exact numbers,
// so that equal content gives equal bytes. No input, or null, gives {}.
func CanonicalObject(raw json.RawMessage) (json.RawMessage, error) {
	o, err := DecodeObject(raw)
	if err != nil {
		return nil, err
	}
	return AppendJSON(make([]byte, 0, len(raw)), o), nil
}

// DecodeObject reads a JSON object.
func DecodeObject(raw []byte) (*Object, error) {
	if len(raw) == 0 {
		return &Object{}, nil
	}
	v, err := DecodeJSON(raw, MaxNesting)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case *Object:
		return v, nil
	case types.Null:
		return &Object{}, nil
	}
	return nil, fmt.Errorf("expected a JSON object, found %s", KindOf(v))
}

// jsonReader builds containers on shared stacks, so that each is allocated once, at its final size.
type jsonReader struct {
	tokens  jsontext.Decoder
	members []Member
	items   []ref.Val
	// names spares rows of one shape a copy of each name.
	names [64]string
}

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

// DecodeJSON reads one JSON value with at most that many levels, and keeps its numbers exact.
func DecodeJSON(data []byte, nesting int) (ref.Val, error) {
	r, _ := jsonReaders.Get().(*jsonReader)
	// Duplicate names are found when members are sorted, which is cheaper.
	r.tokens.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	v, err := r.value(nesting)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	if _, err := r.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("invalid JSON: more follows the first value")
	}
	if len(data) <= maxPooled {
		jsonReaders.Put(r)
	}
	return v, nil
}

// maxPooled is the longest text whose reader, with its buffers, is kept for the next.
const maxPooled = 1 << 20

func (r *jsonReader) value(nesting int) (ref.Val, error) {
	token, err := r.tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	if token.Kind() != '{' && token.Kind() != '[' {
		return scalarOf(token)
	}
	if nesting == 0 {
		return nil, ErrNesting
	}
	if token.Kind() == '{' {
		return r.object(nesting - 1)
	}
	return r.list(nesting - 1)
}

func scalarOf(token jsontext.Token) (ref.Val, error) {
	switch token.Kind() {
	case '"':
		return types.String(token.String()), nil
	case '0':
		return parseNumber(token.String())
	case 't', 'f':
		return types.Bool(token.Bool()), nil
	default:
		return types.NullValue, nil
	}
}

func (r *jsonReader) list(nesting int) (ref.Val, error) {
	start := len(r.items)
	for r.tokens.PeekKind() != ']' {
		item, err := r.value(nesting)
		if err != nil {
			return nil, err
		}
		r.items = append(r.items, item)
	}
	list := NewList(pop(&r.items, start))
	_, err := r.tokens.ReadToken()
	return list, err
}

func (r *jsonReader) object(nesting int) (ref.Val, error) {
	start := len(r.members)
	for r.tokens.PeekKind() != '}' {
		name, err := r.name()
		if err != nil {
			return nil, err
		}
		value, err := r.value(nesting)
		if err != nil {
			return nil, err
		}
		r.members = append(r.members, Member{name, value})
	}
	o, repeated := newObject(pop(&r.members, start))
	if repeated != nil {
		return nil, fmt.Errorf("duplicate name %s in one object", Show(types.String(*repeated)))
	}
	_, err := r.tokens.ReadToken()
	return o, err
}

func (r *jsonReader) name() (string, error) {
	quoted, err := r.tokens.ReadValue()
	if err != nil {
		return "", err
	}
	name := []byte(quoted[1 : len(quoted)-1])
	if bytes.IndexByte(name, '\\') >= 0 {
		name, err = jsontext.AppendUnquote(nil, quoted)
	}
	known := &r.names[len(r.members)%len(r.names)]
	if *known != string(name) {
		*known = string(name)
	}
	return *known, err
}

func pop[T any](stack *[]T, start int) []T {
	top := slices.Clone((*stack)[start:])
	clear((*stack)[start:])
	*stack = (*stack)[:start]
	return top
}

// AppendJSON writes the canonical form. CEL's own kinds, such as times, are written as text.
func AppendJSON(b []byte, v ref.Val) []byte {
	switch v := v.(type) {
	case types.Null, Absent:
		return append(b, "null"...)
	case types.Bool:
		return strconv.AppendBool(b, bool(v))
	case types.Int:
		return strconv.AppendInt(b, int64(v), 10)
	case decimal, ratio:
		return append(b, TextOf(v)...)
	case *types.Optional:
		if !v.HasValue() {
			return append(b, "null"...)
		}
		return AppendJSON(b, v.GetValue())
	case *Object:
		b = append(b, '{')
		for i, m := range v.Members {
			if i > 0 {
				b = append(b, ',')
			}
			b = AppendJSON(append(appendQuoted(b, m.Name), ':'), m.Value)
		}
		return append(b, '}')
	}
	items, ok := ItemsOf(v)
	if !ok {
		return appendQuoted(b, TextOf(v))
	}
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = AppendJSON(b, item)
	}
	return append(b, ']')
}

func appendQuoted(b []byte, text string) []byte {
	// The only error reports invalid UTF-8, which is replaced all the same.
	b, _ = jsontext.AppendQuote(b, text)
	return b
}

// TextOf spells a single value as a URL or a header would carry it.
func TextOf(v ref.Val) string {
	switch v := v.(type) {
	case types.String:
		return string(v)
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano)
	case types.Duration:
		return v.Duration.String()
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(v)
	}
	return fmt.Sprint(v.Value())
}

// Identical reports whether two values have the same canonical JSON.
func Identical(a, b ref.Val) bool { return bytes.Equal(AppendJSON(nil, a), AppendJSON(nil, b)) }
