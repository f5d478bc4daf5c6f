package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback/internal/record/spanblock"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
)

const (
	// These keep the driver's buffers small, and let ClickHouse read while more arrives.
	spanFlushRows  = 2048
	spanFlushBytes = 4 << 20
	// spanPartBytes is how much of an insert ClickHouse holds in memory, to write as one part.
	spanPartBytes = 48 << 20
)

// InsertSpans stores spans past the journal, as having arrived now.
func (s *Store) InsertSpans(ctx context.Context, spans []prov.Span) error {
	encoded, err := spanblock.Encode(spans)
	if err != nil {
		return fmt.Errorf("insert spans: %w", err)
	}
	blocks, now := make([]spanblock.Block, len(encoded)), time.Now()
	for i, data := range encoded {
		blocks[i] = spanblock.Block{Received: now.Add(time.Duration(i) * time.Microsecond), Data: data}
	}
	return s.InsertSpanBlocks(ctx, blocks)
}

// InsertSpanBlocks returns once the spans are durable and readable. Reads pass over those that are stored twice.
func (s *Store) InsertSpanBlocks(ctx context.Context, blocks []spanblock.Block) error {
	if len(blocks) == 0 {
		return nil
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"optimize_on_insert": 0, "min_insert_block_size_bytes": spanPartBytes}))
	batch, err := s.conn.PrepareBatch(ctx, spansTable.insertStatement())
	if err == nil {
		err = sendSpanBlocks(ctx, batch, blocks)
	}
	if err != nil {
		return fmt.Errorf("insert spans: %w", err)
	}
	return nil
}

func sendSpanBlocks(ctx context.Context, batch driver.Batch, blocks []spanblock.Block) error {
	var rows spanRows
	for _, block := range blocks {
		if err := rows.appendTo(batch, block); err != nil {
			_ = batch.Abort()
			return err
		}
		if batch.Rows() >= spanFlushRows || rows.bytes >= spanFlushBytes {
			rows.bytes = 0
			if err := flushOrAbort(ctx, batch); err != nil {
				return err
			}
		}
	}
	return batch.Send()
}

// spanRows hands a block's columns to the driver, and keeps its memory for the next.
type spanRows struct {
	spanblock.Columns
	// bytes counts the texts since the last flush. A block holds each only once, so its size says little of that.
	bytes int
	texts []string
	times []time.Time
	// boxed has each text that was wanted as an interface, or as a list.
	boxed, lists []any
}

func (r *spanRows) appendTo(batch driver.Batch, block spanblock.Block) error {
	if err := r.Decode(block.Data); err != nil {
		return err
	}
	table := r.Table()
	r.boxed, r.lists = append(r.boxed[:0], make([]any, len(table))...), append(r.lists[:0], make([]any, len(table))...)
	columns := batch.Columns()
	var err error
	next := func(values any) {
		if err == nil {
			_, err = columns[0].Append(values)
		}
		columns = columns[1:]
	}
	texts := func(column []spanblock.Text) {
		r.texts = r.texts[:0]
		for _, text := range column {
			r.texts, r.bytes = append(r.texts, table[text]), r.bytes+len(table[text])
		}
		next(r.texts)
	}
	times := func(of func(row int) time.Time) {
		r.times = r.times[:0]
		for row := range r.Start {
			r.times = append(r.times, of(row))
		}
		next(r.times)
	}
	// The driver takes the values of LowCardinality and Array columns one at a time, so each distinct one is made once.
	each := func(column []spanblock.Text, made []any, value func(string) any) {
		for i := 0; i < len(column) && err == nil; i++ {
			if r.bytes += len(table[column[i]]); made[column[i]] == nil {
				made[column[i]] = value(table[column[i]])
			}
			if err == nil {
				err = columns[0].AppendRow(made[column[i]])
			}
		}
		columns = columns[1:]
	}
	asText := func(text string) any { return text }
	asList := func(text string) any {
		var list []string
		if text != "" {
			err = wire.Unmarshal([]byte(text), &list)
		}
		return list
	}
	// This is the order of spanColumnNames.
	texts(r.TraceID)
	next(r.SpanID)
	next(r.ParentID)
	each(r.Sender, r.boxed, asText)
	texts(r.Run)
	each(r.Effects, r.lists, asList)
	each(r.Name, r.boxed, asText)
	each(r.Service, r.boxed, asText)
	times(func(row int) time.Time { return time.Unix(0, r.Start[row]) })
	next(r.Nanos)
	next(r.Failed)
	texts(r.Attributes)
	each(r.Resource, r.boxed, asText)
	each(r.Models, r.lists, asList)
	times(func(int) time.Time { return block.Received })
	return err
}

// flushOrAbort returns when ctx ends. The driver's Flush does not, while a frozen server takes no more bytes.
func flushOrAbort(ctx context.Context, batch driver.Batch) error {
	flushed := make(chan error)
	go func() {
		err := batch.Flush()
		if err != nil {
			_ = batch.Abort()
		}
		select {
		case flushed <- err:
		case <-ctx.Done():
			_ = batch.Abort()
		}
	}()
	select {
	case err := <-flushed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
