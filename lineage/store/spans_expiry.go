package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
)

// ExpireSpans deletes the spans of the whole days before a time, except for those of the runs that still have their content.
// Those are the runs that are not erased, or whose erasure has a number above scrubbed.
func (s *Store) ExpireSpans(ctx context.Context, before time.Time, scrubbed uint64) error {
	const day = 24 * time.Hour
	before = before.UTC().Truncate(day)
	// A finished run that joined a trace over a day later does not hold its older spans back.
	from := fmt.Sprintf(" FROM runs FINAL WHERE (erasure = 0 OR erasure > %d) AND (toUnixTimestamp64Second(opened_at) < %d OR state != '%s' OR rereading)",
		scrubbed, before.Add(day).Unix(), readback.StateFinished)
	err := s.expire(ctx, "spans", before, "trace_id IN (SELECT toFixedString(unhex(trace), 16)"+from+") OR run IN (SELECT toString(id)"+from+")")
	if err == nil {
		month := before.AddDate(0, 0, 1-before.Day())
		err = s.expire(ctx, "span_index", month, "handle IN (SELECT arrayJoin([trace_id, MD5(run)]) FROM spans WHERE "+receivedBefore(month)+")")
	}
	if err != nil {
		return fmt.Errorf("expiring spans: %w", err)
	}
	return nil
}

func receivedBefore(t time.Time) string {
	return fmt.Sprintf("received < toDateTime64(%d, 6, 'UTC')", t.Unix())
}

// expire drops the parts from before the start of a partition. Only those that have a row to keep are rewritten instead.
func (s *Store) expire(ctx context.Context, table string, before time.Time, kept string) error {
	old := receivedBefore(before)
	// Most calls find nothing, and then need not ask which runs there are.
	if some, err := collect(ctx, s.conn, column[uint8], "SELECT 1 FROM "+table+" WHERE "+old+" LIMIT 1"); err != nil || len(some) == 0 {
		return err
	}
	mixed := false
	err := each(ctx, s.conn, func(rows driver.Rows) error {
		var part string
		var keeps, loses bool
		if err := rows.Scan(&part, &keeps, &loses); err != nil || keeps {
			mixed = mixed || loses
			return err
		}
		// If the part was merged meanwhile, this fails, and the next call finds the new one.
		return s.conn.Exec(ctx, "ALTER TABLE "+table+" DROP PART ?", part)
	}, "WITH ("+kept+") AS kept SELECT toString(_part), toBool(max(kept)), toBool(NOT min(kept)) FROM "+table+" WHERE "+old+" GROUP BY _part")
	if err != nil || !mixed {
		return err
	}
	return s.deleteByPartition(ctx, table, old+" AND NOT ("+kept+")")
}
