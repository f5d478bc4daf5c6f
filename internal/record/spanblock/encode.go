package spanblock

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

const (
	// A block takes no further span once it has fullRows, or texts of fullTable bytes.
	fullRows  = 2048
	fullTable = 1 << 20

	traceIDSize = 16
)

type encoder struct {
	Columns
	shared     map[string]Text
	attributes attributeEncoder
}

var encoders = sync.Pool{New: func() any { return &encoder{shared: map[string]Text{}} }}

// Encode gives the spans as the data of blocks. Whatever can be wrong with a span is found here, where it fails only its own sender.
func Encode(spans []prov.Span) (blocks [][]byte, _ error) {
	e := encoders.Get().(*encoder)
	for len(spans) > 0 {
		e.resize(0, 1) // the first text is ""
		n := 0
		for ; n < min(len(spans), fullRows) && len(e.table) < fullTable; n++ {
			if err := e.add(spans, n); err != nil {
				return nil, fmt.Errorf("span %q: %w", spans[n].SpanID, err)
			}
		}
		clear(e.shared)
		block, err := e.pack()
		if err != nil {
			return nil, err
		}
		blocks, spans = append(blocks, block), spans[n:]
	}
	if cap(e.plain) < 4*fullTable {
		encoders.Put(e)
	}
	return blocks, nil
}

// add appends row i. Neighbours mostly share their trace, their resource and more, which are then encoded once.
func (e *encoder) add(spans []prov.Span, i int) (err error) {
	span, before := &spans[i], &spans[max(i-1, 0)]
	id, err := parseSpanID(span.SpanID)
	if err != nil {
		return err
	}
	var parent uint64
	if span.ParentID != "" {
		if parent, err = parseSpanID(span.ParentID); err != nil {
			return err
		}
	}
	start := storableTime(span.Start)
	e.SpanID, e.ParentID, e.Failed = append(e.SpanID, id), append(e.ParentID, parent), append(e.Failed, span.Error)
	e.Start, e.Nanos = append(e.Start, start), append(e.Nanos, storableTime(span.End)-start)

	if !repeat(&e.TraceID, span.TraceID == before.TraceID) {
		trace, err := ParseTraceID(span.TraceID)
		if err != nil {
			return err
		}
		e.table = append(e.table, trace...)
		e.TraceID = append(e.TraceID, e.endText())
	}
	if !repeat(&e.Resource, reflect.ValueOf(span.Resource).Pointer() == reflect.ValueOf(before.Resource).Pointer()) {
		e.table = e.attributes.append(e.table, span.Resource)
		e.Resource = append(e.Resource, e.endSharedText())
	}
	e.addText(&e.Sender, span.Sender, before.Sender)
	e.addText(&e.Run, string(span.Run), string(before.Run))
	e.addText(&e.Name, span.Name, before.Name)
	e.addText(&e.Service, span.Service, before.Service)

	e.table = e.attributes.append(e.table, span.Attributes)
	e.Attributes = append(e.Attributes, e.endText())
	e.table = appendList(e.table, e.attributes.models)
	e.Models = append(e.Models, e.endSharedText())
	e.table = appendList(e.table, span.Effects())
	e.Effects = append(e.Effects, e.endSharedText())
	return nil
}

// repeat gives a column its last text again, if it has one and the new value is the same.
func repeat(column *[]Text, same bool) bool {
	if !same || len(*column) == 0 {
		return false
	}
	*column = append(*column, (*column)[len(*column)-1])
	return true
}

func (e *encoder) addText(column *[]Text, value, before string) {
	if !repeat(column, value == before) {
		e.table = append(e.table, value...)
		*column = append(*column, e.endSharedText())
	}
}

// endText numbers what was appended to the table since the last text.
func (e *encoder) endText() Text {
	e.ends = append(e.ends, uint32(len(e.table)))
	return Text(len(e.ends) - 1)
}

// endSharedText is endText for a value that the table may have already.
func (e *encoder) endSharedText() Text {
	from := e.ends[len(e.ends)-1]
	value := e.table[from:]
	if len(value) == 0 {
		return 0
	}
	text, known := e.shared[string(value)]
	if known {
		e.table = e.table[:from]
		return text
	}
	text = e.endText()
	e.shared[string(value)] = text
	return text
}

// The range of a DateTime64(9) in which any two times are an int64 of nanoseconds apart.
var earliestTime, latestTime = time.Unix(0, 0), time.Unix(0, math.MaxInt64).Truncate(24 * time.Hour)

func storableTime(t time.Time) (nanos int64) {
	switch {
	case t.Before(earliestTime):
		t = earliestTime
	case t.After(latestTime):
		t = latestTime
	}
	return t.UnixNano()
}

// ParseTraceID gives the id's bytes.
func ParseTraceID(text string) ([]byte, error) {
	id, err := hex.DecodeString(text)
	if err != nil || len(id) != traceIDSize {
		return nil, readback.Problemf(http.StatusBadRequest, "%.80q is not a trace id, which has 32 hex digits", text)
	}
	return id, nil
}

func parseSpanID(text string) (uint64, error) {
	var id [8]byte
	if len(text) != hex.EncodedLen(len(id)) {
		return 0, fmt.Errorf("%.80q is not a span id, which has 16 hex digits", text)
	}
	_, err := hex.Decode(id[:], []byte(text))
	return binary.BigEndian.Uint64(id[:]), err
}
