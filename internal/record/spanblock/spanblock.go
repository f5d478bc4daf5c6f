// Package spanblock is the form in which redacted spans wait in the journal: one sender's batch, column by column, compressed.
//
// [Encode] makes blocks, and [Columns.Decode] reads one for the store.
package spanblock

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/s2"
)

// A Block is some spans that arrived together.
type Block struct {
	Received time.Time
	Data     []byte
}

// Columns is a block's spans. A [Text] of each column of texts stands for one value in the block's table.
type Columns struct {
	SpanID, ParentID []uint64
	// Start is in nanoseconds since 1970.
	Start, Nanos []int64
	Failed       []bool

	TraceID, Sender, Run, Name, Service []Text
	// Attributes and Resource are JSON objects, and Effects and Models are JSON lists. Each is "" if it has nothing.
	Attributes, Resource, Effects, Models []Text

	// The table is the texts one after another, and where each ends.
	table []byte
	ends  []uint32
	plain []byte
}

// A Text numbers a value in the table of its block.
type Text = uint32

func (c *Columns) texts() []*[]Text {
	return []*[]Text{&c.TraceID, &c.Sender, &c.Run, &c.Name, &c.Service, &c.Attributes, &c.Resource, &c.Effects, &c.Models}
}

// fixed gives the parts that precede the table, in their stored order.
func (c *Columns) fixed() []any {
	parts := []any{c.SpanID, c.ParentID, c.Start, c.Nanos, c.Failed, c.ends}
	for _, column := range c.texts() {
		parts = append(parts, *column)
	}
	return parts
}

// resize keeps the memory of the block before.
func (c *Columns) resize(rows, texts int) {
	c.SpanID, c.ParentID, c.Start, c.Nanos = sized(c.SpanID, rows), sized(c.ParentID, rows), sized(c.Start, rows), sized(c.Nanos, rows)
	c.Failed, c.ends, c.table = sized(c.Failed, rows), sized(c.ends, texts), c.table[:0]
	for _, column := range c.texts() {
		*column = sized(*column, rows)
	}
}

func sized[T any](column []T, n int) []T { return append(column[:0], make([]T, n)...) }

// pack gives the numbers of rows and texts, the fixed parts and the table, under S2.
func (c *Columns) pack() (_ []byte, err error) {
	c.plain = c.plain[:0]
	for _, part := range append([]any{uint32(len(c.SpanID)), uint32(len(c.ends))}, c.fixed()...) {
		if c.plain, err = binary.Append(c.plain, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	c.plain = append(c.plain, c.table...)
	c.table = s2.Encode(c.table[:cap(c.table)], c.plain)
	return append([]byte(nil), c.table...), nil
}

// Decode replaces the columns with those of a block.
func (c *Columns) Decode(data []byte) error {
	if err := c.unpack(data); err != nil {
		return fmt.Errorf("a block of spans is damaged: %w", err)
	}
	return nil
}

var errOutOfBounds = errors.New("it points outside itself")

func (c *Columns) unpack(data []byte) (err error) {
	if c.plain, err = s2.Decode(c.plain[:cap(c.plain)], data); err != nil {
		return err
	}
	counts := make([]uint32, 2)
	read, err := binary.Decode(c.plain, binary.LittleEndian, counts)
	if err != nil || int(max(counts[0], counts[1])) > len(c.plain) {
		return errOutOfBounds
	}
	c.resize(int(counts[0]), int(counts[1]))
	for _, part := range c.fixed() {
		n, err := binary.Decode(c.plain[read:min(read+binary.Size(part), len(c.plain))], binary.LittleEndian, part)
		if read += n; err != nil {
			return err
		}
	}
	c.table = c.plain[read:]
	var from uint32
	for _, end := range c.ends {
		if end < from || int(end) > len(c.table) {
			return errOutOfBounds
		}
		from = end
	}
	for _, column := range c.texts() {
		for _, text := range *column {
			if text >= counts[1] {
				return errOutOfBounds
			}
		}
	}
	return nil
}

// Table gives the value of each [Text].
func (c *Columns) Table() []string {
	all, values, from := string(c.table), make([]string, len(c.ends)), uint32(0)
	for i, end := range c.ends {
		values[i], from = all[from:end], end
	}
	return values
}
