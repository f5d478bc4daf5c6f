package otlp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/readback/readback"
)

// Encoding is one of OTLP's two encodings.
type Encoding uint8

// The encodings.
const (
	Protobuf Encoding = iota
	JSON
)

// An empty message is two bytes on the wire and hundreds in memory, so a
// batch's messages are counted before it is decoded.
const (
	maxBatchSpans = 500_000
	// maxBatchDetails counts the attributes, events and links of all spans, and the attributes of resources.
	maxBatchDetails = 5_000_000
	maxOTLPNesting  = 200
	// maxOTLPEntries is the most values, and names of values, in one list or object of JSON.
	maxOTLPEntries = 1_000_000
	// spanLevel is how deep a span lies: in a scope, in a resource, in the request.
	spanLevel = 3
)

func (e Encoding) mediaType() string {
	if e == JSON {
		return "application/json"
	}
	return "application/x-protobuf"
}

// admit measures a request, and gives it without its padding if it is within the limits.
func (e Encoding) admit(body []byte) (_ []byte, size batchSize, _ error) {
	measure := size.measureProtobuf
	if e == JSON {
		body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
		measure = size.measureJSON
	}
	if len(body) == 0 {
		return nil, size, nil
	}
	err := measure(body)
	if size.tooLarge() {
		return nil, size, readback.Problemf(http.StatusRequestEntityTooLarge,
			"the batch has over %d spans or %d attributes, events and links; send smaller batches", maxBatchSpans, maxBatchDetails)
	}
	if err != nil {
		return nil, size, e.notOTLP(err)
	}
	return body, size, nil
}

func (e Encoding) notOTLP(cause error) error {
	return readback.Problemf(http.StatusBadRequest, "the body is not an OTLP trace export in %s: %v", readback.Ours(e.mediaType()), cause)
}

func (e Encoding) response(rejected int, remark string) ([]byte, error) {
	if remark == "" {
		// pdata would write an empty partial success, which OTLP wants unset.
		if e == JSON {
			return []byte("{}"), nil
		}
		return []byte{}, nil
	}
	response := ptraceotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedSpans(int64(rejected))
	response.PartialSuccess().SetErrorMessage(remark)
	if e == JSON {
		return response.MarshalJSON()
	}
	return response.MarshalProto()
}

// batchSize counts a request's messages at each level below it.
type batchSize [spanLevel + 2]int

func (n *batchSize) tooLarge() bool {
	return max(n[1], n[2], n[spanLevel]) > maxBatchSpans || n[spanLevel+1] > maxBatchDetails
}

func (n *batchSize) measureProtobuf(request []byte) error {
	var reader wireReader
	n.measureMessage(&reader, request, 0)
	return reader.err
}

func (n *batchSize) measureMessage(r *wireReader, message []byte, level int) {
	for c := r.fields(message); c.next() && !n.tooLarge(); {
		switch {
		case c.kind != protowire.BytesType:
		case holdsChildren(level, c.number):
			if n[level+1]++; level < spanLevel {
				n.measureMessage(r, c.data, level+1)
			}
		case level == 1 && c.number == 1:
			// A resource's attributes take as much memory as a span's.
			for range new(wireReader).each(c.data, 1) {
				n[spanLevel+1]++
			}
		}
	}
}

// holdsChildren knows the field numbers of trace.proto's repeated messages.
func holdsChildren(level int, field protowire.Number) bool {
	switch level {
	case 0:
		return field == 1 // resource_spans
	case spanLevel:
		return field == 9 || field == 11 || field == 13 // attributes, events, links
	default:
		return field == 2 || field == 1000 // scope_spans and its old number; spans
	}
}

// measureJSON also refuses what pdata would pass over or overflow its stack on:
// text after the request, an empty name, and deep nesting.
func (n *batchSize) measureJSON(request []byte) error {
	if request[0] != '{' {
		return errors.New(`it must be one object with "resourceSpans"`)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(request), laxJSON)
	for !n.tooLarge() {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		depth := decoder.StackDepth()
		switch _, entries := decoder.StackIndex(depth); {
		case depth == 0:
			if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
				return errors.New("more follows the first object; send one request at a time")
			}
			return nil
		case depth > maxOTLPNesting:
			return fmt.Errorf("it is nested over %d deep", maxOTLPNesting)
		case entries > maxOTLPEntries:
			return fmt.Errorf("a list or an object in it has over %d entries", maxOTLPEntries)
		case depth == 1 && token.Kind() == '"' && token.String() == "batches":
			return errors.New(`its spans are under "batches", as Grafana Tempo saves them; OTLP has them under "resourceSpans"`)
		case atName(decoder) && token.String() == "": // pdata takes it for the end of the object
			return errors.New("a member has an empty name")
		case token.Kind() == '{':
			n.countObject(decoder, depth)
		}
	}
	return nil
}

// countObject counts the objects in lists. Those that are no resource, scope or span are details.
func (n *batchSize) countObject(decoder *jsontext.Decoder, depth int) {
	switch within, _ := decoder.StackIndex(depth - 1); {
	case within != '[':
	case depth%2 == 1 && depth <= spanDepth:
		n[depth/2]++
	default:
		n[spanLevel+1]++
	}
}
