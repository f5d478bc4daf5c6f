package otlp

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"unsafe"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/readback/readback/lineage/prov"
)

// A wireReader reads from OTLP's protobuf only what Readback uses, in place. Decoding all of it takes twenty
// allocations a span, and copies the prompts that are then dropped. Its strings share the request's bytes.
type wireReader struct {
	// err is the first flaw. What was read is then of no use.
	err error
}

var errWireType = errors.New("a field's type is not the one in OTLP's trace.proto")

// A wireSpan is a span as it was sent.
type wireSpan struct {
	trace      pcommon.TraceID
	id, parent pcommon.SpanID
	name       string
	start, end pcommon.Timestamp
	failed     bool
	// badParent is set if the parent's id has the wrong length.
	badParent bool
	// remoteParent is set if the sender says that the parent belongs to another process.
	remoteParent bool
	attributes   attributes
	// exception is the one thing about events that quotes nothing: the type of the last exception.
	exception string
	// scope names the library that made the span.
	scope string
}

// A cursor stands on one field of a message.
type cursor struct {
	reader *wireReader
	rest   []byte
	number protowire.Number
	kind   protowire.Type
	data   []byte
	scalar uint64
}

func (r *wireReader) fields(message []byte) cursor { return cursor{reader: r, rest: message} }

func (c *cursor) next() bool {
	if len(c.rest) == 0 || c.reader.err != nil {
		return false
	}
	// Most fields are short texts or messages, whose tag and length take a byte each.
	if rest := c.rest; len(rest) > 1 && rest[0]&0x87 == byte(protowire.BytesType) && rest[0] > 7 && int(rest[1]) < min(len(rest)-1, 0x80) {
		end := 2 + int(rest[1])
		c.number, c.kind, c.data, c.rest = protowire.Number(rest[0]>>3), protowire.BytesType, rest[2:end], rest[end:]
		return true
	}
	var n int
	if c.number, c.kind, n = protowire.ConsumeTag(c.rest); n >= 0 {
		switch c.rest = c.rest[n:]; c.kind {
		case protowire.BytesType:
			c.data, n = protowire.ConsumeBytes(c.rest)
		case protowire.VarintType:
			c.scalar, n = protowire.ConsumeVarint(c.rest)
		case protowire.Fixed64Type:
			c.scalar, n = protowire.ConsumeFixed64(c.rest)
		case protowire.Fixed32Type:
			var short uint32
			short, n = protowire.ConsumeFixed32(c.rest)
			c.scalar = uint64(short)
		default:
			n = protowire.ConsumeFieldValue(c.number, c.kind, c.rest)
		}
	}
	if n < 0 {
		c.reader.err = protowire.ParseError(n)
		return false
	}
	c.rest = c.rest[n:]
	return true
}

func (c *cursor) uint(kind protowire.Type) uint64 {
	if c.kind != kind {
		c.reader.err = errWireType
	}
	return c.scalar
}

func (c *cursor) bytes() []byte {
	if c.kind != protowire.BytesType {
		c.reader.err = errWireType
		return nil
	}
	return c.data
}

func (c *cursor) text() string {
	data := c.bytes()
	return unsafe.String(unsafe.SliceData(data), len(data)) //nolint:gosec // Nobody changes a request.
}

// id takes one of the wrong length for zero, which costs only its own span.
func (c *cursor) id(into []byte) (ok bool) {
	data := c.bytes()
	if len(data) != len(into) {
		clear(into)
		return len(data) == 0
	}
	copy(into, data)
	return true
}

// each yields the messages in one field of a message.
func (r *wireReader) each(message []byte, field protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for c := r.fields(message); c.next(); {
			if c.number == field && !yield(c.bytes()) {
				return
			}
		}
	}
}

// The numbers below are those of trace.proto and common.proto.

// resources yields the attributes of each resource, and its spans. A span is good only until the next is read.
func (r *wireReader) resources(request []byte) iter.Seq2[attributes, iter.Seq[*wireSpan]] {
	return func(yield func(attributes, iter.Seq[*wireSpan]) bool) {
		var span wireSpan
		for resourceSpans := range r.each(request, 1) {
			var about attributes
			for resource := range r.each(resourceSpans, 1) {
				for pair := range r.each(resource, 1) {
					about.add(r, pair)
				}
			}
			if !yield(about, func(yield func(*wireSpan) bool) {
				for scope := range r.each(resourceSpans, 2) {
					name := r.scopeName(scope)
					for message := range r.each(scope, 2) {
						r.span(message, &span)
						if span.scope = name; r.err != nil || !yield(&span) {
							return
						}
					}
				}
			}) {
				return
			}
		}
	}
}

func (r *wireReader) scopeName(scopeSpans []byte) string {
	for scope := range r.each(scopeSpans, 1) {
		for name := range r.each(scope, 1) {
			return string(name)
		}
	}
	return ""
}

func (r *wireReader) span(message []byte, s *wireSpan) {
	const (
		statusError  = 2
		remoteParent = 0x300 // it is known whether the parent is remote, and it is
	)
	*s = wireSpan{attributes: s.attributes[:0]}
	c := r.fields(message)
	for c.next() {
		switch c.number {
		case 1:
			c.id(s.trace[:])
		case 2:
			c.id(s.id[:])
		case 4:
			s.badParent = !c.id(s.parent[:])
		case 5:
			s.name = c.text()
		case 7:
			s.start = pcommon.Timestamp(c.uint(protowire.Fixed64Type))
		case 8:
			s.end = pcommon.Timestamp(c.uint(protowire.Fixed64Type))
		case 9:
			s.attributes.add(r, c.bytes())
		case 11:
			for pair := range r.each(c.bytes(), 3) {
				var a attribute
				if a.read(r, pair); a.key == attrException && a.str != "" {
					s.exception = a.str
				} else if a.key == prov.AttrEffect {
					s.attributes = append(s.attributes, a)
				}
			}
		case 15:
			for status := r.fields(c.bytes()); status.next(); {
				if status.number == 3 {
					s.failed = uint32(status.uint(protowire.VarintType)) == statusError //nolint:gosec // An enum has 32 bits.
				}
			}
		case 16:
			s.remoteParent = c.uint(protowire.Fixed32Type)&remoteParent == remoteParent
		}
	}
	if r.err != nil {
		r.err = fmt.Errorf("field %d of a span cannot be decoded: %w", c.number, r.err)
	}
}

// attributes are in the order in which they were sent, and may repeat a key.
type attributes []attribute

type attribute struct {
	key  string
	kind pcommon.ValueType
	// str is empty unless the value is a string.
	str    string
	scalar uint64
	pair   []byte
	reader *wireReader
}

func (all *attributes) add(r *wireReader, pair []byte) {
	*all = append(*all, attribute{})
	(*all)[len(*all)-1].read(r, pair)
}

func (a *attribute) read(r *wireReader, pair []byte) {
	a.pair, a.reader = pair, r
	for c := r.fields(pair); c.next(); {
		switch c.number {
		case 1:
			a.key = c.text()
		case 2:
			for value := r.fields(c.bytes()); value.next(); {
				a.set(&value)
			}
		}
	}
}

// set takes one field of an AnyValue, of which the last counts.
func (a *attribute) set(c *cursor) {
	switch c.number {
	case 1:
		a.kind, a.str = pcommon.ValueTypeStr, c.text()
		return
	case 2:
		a.kind, a.scalar = pcommon.ValueTypeBool, c.uint(protowire.VarintType)
	case 3:
		a.kind, a.scalar = pcommon.ValueTypeInt, c.uint(protowire.VarintType)
	case 4:
		a.kind, a.scalar = pcommon.ValueTypeDouble, c.uint(protowire.Fixed64Type)
	case 5:
		a.kind = pcommon.ValueTypeSlice
	case 6:
		a.kind = pcommon.ValueTypeMap
	case 7:
		a.kind = pcommon.ValueTypeBytes
	case 8: // an index into a table of strings, which only profiles have
		a.kind = pcommon.ValueTypeEmpty
	default:
		return
	}
	a.str = ""
}

// text is [pcommon.Value.AsString].
func (a *attribute) text() string {
	switch a.kind {
	case pcommon.ValueTypeStr:
		return a.str
	case pcommon.ValueTypeInt:
		return strconv.FormatInt(int64(a.scalar), 10) //nolint:gosec // That is how protobuf sends an int64.
	case pcommon.ValueTypeBool:
		return strconv.FormatBool(a.scalar != 0)
	case pcommon.ValueTypeDouble:
		return pcommon.NewValueDouble(math.Float64frombits(a.scalar)).AsString()
	default:
		return a.value().AsString()
	}
}

// value decodes the value in full, as the one attribute of a request's resource.
func (a *attribute) value() pcommon.Value {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(asFirstField(asFirstField(asFirstField(a.pair))))
	if err != nil {
		a.reader.err = fmt.Errorf("the attribute %.100q cannot be decoded: %w", a.key, err)
		return pcommon.NewValueEmpty()
	}
	for _, value := range traces.ResourceSpans().At(0).Resource().Attributes().All() {
		return value
	}
	return pcommon.NewValueEmpty()
}

// asFirstField gives a message that has the value as its field 1, and nothing else.
func asFirstField(value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), value)
}
