package otlp

import (
	"bufio"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback/ingest"
)

// Flaws counts the spans of a file that cannot be decoded, and are left out.
type Flaws struct {
	Dropped int
	// First says what is wrong with the first of them.
	First string
}

// Remarks says what became of those spans, and why.
func (f Flaws) Remarks() []string {
	if f.Dropped == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d spans were rejected, as they or others of their batch cannot be decoded; %s", f.Dropped, f.First)}
}

// ReadSaved reads a file of saved traces, piece by piece. It gives each piece to
// yield, with its flaws.
func ReadSaved(file io.Reader, yield func(ptrace.Traces, Flaws) error) error {
	packed := bufio.NewReader(file)
	file = packed
	if magic, _ := packed.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if file, err = gzip.NewReader(packed); err != nil {
			return err
		}
	}
	r := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	// The first byte cannot tell: protobuf starts with a newline. But its tags are control characters, which JSON never has.
	head, err := r.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if slices.ContainsFunc(head, func(b byte) bool { return b < ' ' && b != '\n' && b != '\r' && b != '\t' }) {
		return readSavedProtobuf(r, func(request []byte) error { return Protobuf.decodeSaved(request, yield) })
	}
	return readSavedJSON(r, yield)
}

// decodeSaved leaves out a piece that cannot be decoded, so that the rest of the file still loads.
func (e Encoding) decodeSaved(request []byte, yield func(ptrace.Traces, Flaws) error) error {
	request, size, err := e.admit(request)
	if err != nil {
		return err
	}
	var traces ptrace.Traces
	var unknown string
	if e == JSON {
		traces, unknown, err = decodeJSON(request)
	} else {
		traces, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
	}
	switch {
	case err != nil && size[spanLevel] == 0:
		return e.notOTLP(err)
	case err != nil:
		return yield(ptrace.NewTraces(), Flaws{Dropped: size[spanLevel], First: err.Error()})
	case unknown != "" && traces.SpanCount() == 0: // no span is left to carry the mark
		return e.notOTLP(errors.New(unknown))
	}
	return yield(traces, Flaws{})
}

// readSavedProtobuf takes one request, or many with a length before each, as the Collector's file exporter writes them.
func readSavedProtobuf(r *bufio.Reader, yield func(request []byte) error) error {
	const resourceSpansTag = 0x0a
	for {
		first, err := r.Peek(1)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var size uint64
		framed := first[0] != resourceSpansTag
		if framed {
			var frame uint32
			err = binary.Read(r, binary.BigEndian, &frame)
			size = uint64(frame)
		} else if _, err = r.Discard(1); err == nil {
			size, err = binary.ReadUvarint(r)
		}
		if err != nil || size > ingest.MaxBatch {
			return fmt.Errorf("it is neither JSON nor OTLP protobuf in pieces of up to %d MiB, plain or in gzip", ingest.MaxBatch>>20)
		}
		message := make([]byte, size)
		if _, err := io.ReadFull(r, message); err != nil {
			return fmt.Errorf("it is cut short, or is not OTLP protobuf: %w", err)
		}
		if !framed {
			message = asFirstField(message)
		}
		if err := yield(message); err != nil {
			return err
		}
	}
}

func readSavedJSON(r *bufio.Reader, yield func(ptrace.Traces, Flaws) error) error {
	ahead := &window{Reader: r}
	decoder := jsontext.NewDecoder(ahead, laxJSON)
	ahead.decoder = decoder
	finder := spanFinder{decoder, foreignSpans{yield: yield}}
	for {
		err := finder.find(false)
		if err == io.EOF { //nolint:errorlint // Only the bare error is the end between two values.
			return finder.flush(nil)
		} else if errors.Is(err, errPieceTooLarge) {
			return errPieceTooLarge
		} else if flaw, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			// Its own text has a path that is garbled once the decoder has moved its buffer.
			return fmt.Errorf("it is not JSON, or is cut short: %w after byte %d", flaw.Err, flaw.ByteOffset)
		} else if err != nil {
			return err
		}
	}
}

var errPieceTooLarge = fmt.Errorf("one resource's spans, or another single value, take over %d MiB", ingest.MaxBatch>>20)

// A window keeps a decoder, which buffers a value whole, from reading more than a batch beyond the last one.
type window struct {
	io.Reader

	decoder *jsontext.Decoder
	read    int64
}

// Read fills p if it can, as the decoder passes over all that it holds after each call.
func (w *window) Read(p []byte) (n int, err error) {
	room := w.decoder.InputOffset() + ingest.MaxBatch - w.read
	if room <= 0 {
		return 0, errPieceTooLarge
	}
	for p = p[:min(int64(len(p)), room)]; n < len(p) && err == nil; {
		var more int
		more, err = w.Reader.Read(p[n:])
		n += more
	}
	w.read += int64(n)
	return n, err
}

// A spanFinder looks for spans in JSON, however they are wrapped.
type spanFinder struct {
	decoder *jsontext.Decoder
	foreignSpans
}

// find reads one value. IsList says that it is a list of OTLP's resource spans.
func (f *spanFinder) find(isList bool) error {
	token, err := f.decoder.ReadToken()
	open := token.Kind()
	if err != nil || open != '{' && open != '[' {
		return err
	}
	object := members{}
	for err == nil && f.decoder.PeekKind() != '}' && f.decoder.PeekKind() != ']' {
		switch {
		case open == '{':
			err = f.member(object)
		case isList:
			var resource jsontext.Value
			if resource, err = f.decoder.ReadValue(); err == nil {
				err = JSON.decodeSaved(slices.Concat([]byte(`{"resourceSpans":[`), resource, []byte(`]}`)), f.yield)
			}
		default:
			err = f.find(false)
		}
	}
	if err == nil {
		_, err = f.decoder.ReadToken()
	}
	if err != nil {
		return err
	}
	return f.take(object)
}

// member adds the next one to the object if Zipkin or Jaeger has it, and otherwise looks into it.
func (f *spanFinder) member(object members) error {
	token, err := f.decoder.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	if !slices.Contains(foreignMembers, name) {
		return f.find(name == "resourceSpans" || name == "resource_spans" || name == "batches")
	}
	value, err := f.decoder.ReadValue()
	object[name] = value.Clone()
	return err
}

// TraceIDOf gives a trace id in hex, from any of the ways in which saved traces spell one. Other text stays as it is.
func TraceIDOf(text string) string {
	const size = len(pcommon.TraceID{})
	text = strings.Trim(text, ` "`)
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		if id, err := encoding.DecodeString(strings.TrimRight(text, "=")); err == nil && len(id) == size {
			return hex.EncodeToString(id)
		}
	}
	// Zipkin and Jaeger leave out leading zeros.
	digits := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(text), "0x"), "-", "")
	if digits != "" && len(digits) <= 2*size && strings.Trim(digits, "0123456789abcdef") == "" {
		return strings.Repeat("0", 2*size-len(digits)) + digits
	}
	return text
}
