package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/engine"
)

func latency(ctx context.Context, s *stage) error {
	sides := []side{func() (timing, error) { return bareInserts(ctx, s) }}
	for _, over := range transports {
		sides = append(sides, func() (timing, error) { return s.sendAll(ctx, over, s.jobs(s.samples), 1) })
	}
	all, err := s.alternate(sides...)
	if err != nil {
		return err
	}
	s.report("one synced ClickHouse insert", "%s", all[0])
	for i, ours := range all[1:] {
		s.report("claim to receipt over "+transports[i].name, "%s (%s)", ours, ours.percentiles(50).against(all[0].percentiles(50), "the insert"))
	}
	return nil
}

// bareInserts times one-row inserts into an engine that does nothing else.
func bareInserts(ctx context.Context, s *stage) (_ timing, err error) {
	dir, err := os.MkdirTemp(s.dir, "clickhouse")
	if err != nil {
		return timing{}, err
	}
	e, err := engine.Start(ctx, engine.Config{Dir: dir, Library: s.library})
	if err != nil {
		return timing{}, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	conn, err := clickhouse.Open(e.Options())
	if err != nil {
		return timing{}, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	for _, statement := range []string{
		"CREATE DATABASE bare",
		"CREATE TABLE bare.rows (n UInt64, body String) ENGINE = MergeTree ORDER BY n SETTINGS fsync_after_insert = 1, fsync_part_directory = 1",
	} {
		if err := conn.Exec(ctx, statement); err != nil {
			return timing{}, err
		}
	}
	body := strings.Repeat("x", barePublishBytes)
	return timeCalls(ctx, "bare ClickHouse inserts", s.samples, 1, func(ctx context.Context, i int) error {
		batch, err := conn.PrepareBatch(ctx, "INSERT INTO bare.rows SETTINGS async_insert = 0")
		if err != nil {
			return err
		}
		if err := batch.Append(uint64(i), body); err != nil {
			return errors.Join(err, batch.Close())
		}
		return batch.Send()
	})
}
