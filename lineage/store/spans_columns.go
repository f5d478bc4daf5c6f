package store

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
)

// spanColumnNames is the order of [spanColumns.inOrder] and [scanSpan].
const spanColumnNames = "trace_id, span_id, parent_id, sender, run, effects, name, service, start, nanos, error, attributes, resource, models"

const traceIDSize = 16

// spanColumns is one caller's spans, column by column. The driver takes a value of a
// LowCardinality column as an interface, so those are made here, and shared by equal neighbours.
type spanColumns struct {
	traceID                         []string
	spanID, parentID                []uint64
	sender, name, service, resource []any
	effects, models                 [][]string
	start                           []time.Time
	nanos                           []int64
	failed                          []bool
	run, attributes                 []string
}

func (c *spanColumns) inOrder() []any {
	return []any{
		c.traceID, c.spanID, c.parentID, c.sender, c.run, c.effects, c.name, c.service,
		c.start, c.nanos, c.failed, c.attributes, c.resource, c.models,
	}
}

func newSpanColumns(spans []prov.Span) (*spanColumns, error) {
	n := len(spans)
	c := &spanColumns{
		traceID: make([]string, n), spanID: make([]uint64, n), parentID: make([]uint64, n),
		sender: make([]any, n), run: make([]string, n), name: make([]any, n), service: make([]any, n),
		effects: make([][]string, n), start: make([]time.Time, n), nanos: make([]int64, n), failed: make([]bool, n),
		attributes: make([]string, n), resource: make([]any, n), models: make([][]string, n),
	}
	var encoder attributeEncoder
	for i := range spans {
		if err := c.set(spans, i, &encoder); err != nil {
			return nil, fmt.Errorf("span %q: %w", spans[i].SpanID, err)
		}
	}
	return c, nil
}

// set fills row i. Neighbours mostly share their trace and resource, which are then encoded once.
func (c *spanColumns) set(spans []prov.Span, i int, encoder *attributeEncoder) (err error) {
	span := &spans[i]
	if i > 0 && span.TraceID == spans[i-1].TraceID {
		c.traceID[i] = c.traceID[i-1]
	} else if c.traceID[i], err = parseTraceID(span.TraceID); err != nil {
		return err
	}
	if i > 0 && reflect.ValueOf(span.Resource).Pointer() == reflect.ValueOf(spans[i-1].Resource).Pointer() {
		c.resource[i] = c.resource[i-1]
	} else {
		c.resource[i] = encoder.encode(span.Resource)
	}
	if c.spanID[i], err = parseSpanID(span.SpanID); err != nil {
		return err
	}
	if span.ParentID != "" {
		if c.parentID[i], err = parseSpanID(span.ParentID); err != nil {
			return err
		}
	}
	setShared(c.sender, i, span.Sender)
	setShared(c.name, i, span.Name)
	setShared(c.service, i, span.Service)
	c.run[i], c.effects[i], c.failed[i] = string(span.Run), span.Effects(), span.Error
	c.start[i] = storableTime(span.Start)
	c.nanos[i] = storableTime(span.End).UnixNano() - c.start[i].UnixNano()
	c.attributes[i] = encoder.encode(span.Attributes)
	c.models[i] = encoder.lastModels()
	return nil
}

func setShared(column []any, i int, text string) {
	if i > 0 && column[i-1] == text {
		column[i] = column[i-1]
	} else {
		column[i] = strings.Clone(text) // it may be part of a request, which a queued insert must not keep alive
	}
}

func scanSpan(rows driver.Rows) (prov.Span, error) {
	var (
		span                               prov.Span
		traceID, run, attributes, resource string
		spanID, parentID                   uint64
		effects, models                    []string
		nanos                              int64
	)
	err := rows.Scan(&traceID, &spanID, &parentID, &span.Sender, &run, &effects, &span.Name, &span.Service,
		&span.Start, &nanos, &span.Error, &attributes, &resource, &models)
	if err != nil {
		return span, err
	}
	span.TraceID, span.SpanID, span.Run = hex.EncodeToString([]byte(traceID)), formatSpanID(spanID), readback.RunID(run)
	span.End = span.Start.Add(time.Duration(nanos))
	if parentID != 0 {
		span.ParentID = formatSpanID(parentID)
	}
	if len(effects) > 0 {
		span.Effect = effects[0]
	}
	if len(effects) > 1 {
		span.OtherEffects = effects[1:]
	}
	if span.Attributes, err = decodeAttributes(attributes); err != nil {
		return span, err
	}
	span.Resource, err = decodeAttributes(resource)
	return span, err
}

// An attributeEncoder writes what [wire.Marshal] would, in a third of the time. Spans come in a few shapes,
// so it keeps the sorted and quoted names of those that it met last.
type attributeEncoder struct {
	shapes [8][]attributeName
	oldest int
	text   []byte
	// models has those that the last attributes named, and kept the last that were given out.
	models, kept []string
}

type attributeName struct {
	key string
	// lead is what comes before the value: a brace or a comma, the quoted key and a colon.
	lead    []byte
	isModel bool
}

// lastModels gives the models that the last attributes named. Equal neighbours share one list.
func (e *attributeEncoder) lastModels() []string {
	if len(e.models) == 0 {
		return nil
	}
	if !slices.Equal(e.models, e.kept) {
		e.kept = make([]string, len(e.models))
		for i, model := range e.models {
			e.kept[i] = strings.Clone(model)
		}
	}
	return e.kept
}

func (e *attributeEncoder) encode(attributes map[string]string) string {
	if len(attributes) == 0 {
		e.models = e.models[:0]
		return ""
	}
	for _, shape := range e.shapes {
		if len(shape) == len(attributes) && e.write(shape, attributes) {
			return string(e.text)
		}
	}
	shape, before := make([]attributeName, len(attributes)), byte('{')
	for i, key := range slices.Sorted(maps.Keys(attributes)) {
		shape[i], before = attributeName{key, append(appendQuoted([]byte{before}, key), ':'), slices.Contains(prov.ModelAttributes, key)}, ','
	}
	e.shapes[e.oldest], e.oldest = shape, (e.oldest+1)%len(e.shapes)
	e.write(shape, attributes)
	return string(e.text)
}

// write reports whether the attributes have all the names of the shape.
func (e *attributeEncoder) write(shape []attributeName, attributes map[string]string) bool {
	e.text, e.models = e.text[:0], e.models[:0]
	for _, name := range shape {
		value, ok := attributes[name.key]
		if !ok {
			return false
		}
		e.text = appendQuoted(append(e.text, name.lead...), value)
		if name.isModel {
			if model := strings.TrimSpace(value); model != "" && !slices.Contains(e.models, model) {
				e.models = append(e.models, model)
			}
		}
	}
	e.text = append(e.text, '}')
	return true
}

func appendQuoted(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text) // the error only tells that it replaced invalid UTF-8
	return to
}

func decodeAttributes(text string) (attributes map[string]string, err error) {
	if text != "" {
		err = wire.Unmarshal([]byte(text), &attributes)
	}
	return attributes, err
}

// The range of a DateTime64(9) in which any two times are an int64 of nanoseconds apart.
var earliestSpanTime, latestSpanTime = time.Unix(0, 0), time.Unix(0, math.MaxInt64).Truncate(24 * time.Hour)

func storableTime(t time.Time) time.Time {
	switch {
	case t.Before(earliestSpanTime):
		return earliestSpanTime
	case t.After(latestSpanTime):
		return latestSpanTime
	default:
		return t
	}
}

// parseTraceID gives the id's bytes.
func parseTraceID(text string) (string, error) {
	id, err := hex.DecodeString(text)
	if err != nil || len(id) != traceIDSize {
		return "", readback.Problemf(http.StatusBadRequest, "%.80q is not a trace id, which has 32 hex digits", text)
	}
	return string(id), nil
}

func canonicalTraceID(text string) (string, error) {
	id, err := parseTraceID(text)
	return hex.EncodeToString([]byte(id)), err
}

func parseSpanID(text string) (uint64, error) {
	var id [8]byte
	if len(text) != hex.EncodedLen(len(id)) {
		return 0, fmt.Errorf("%.80q is not a span id, which has 16 hex digits", text)
	}
	_, err := hex.Decode(id[:], []byte(text))
	return binary.BigEndian.Uint64(id[:]), err
}

func formatSpanID(id uint64) string { return fmt.Sprintf("%016x", id) }
