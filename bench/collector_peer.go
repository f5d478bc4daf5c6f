package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const countPoll = 10 * time.Millisecond

// A collectorPeer is a Collector in a process of its own, and a connection to its engine.
type collectorPeer struct {
	*process
	conn clickhouse.Conn
	sent spanTally
}

func startCollector(ctx context.Context, s *stage) (*collectorPeer, error) {
	p, err := startChild(ctx, collectCommand, filepath.Join(s.dir, "collector"), s.library)
	if err != nil {
		return nil, err
	}
	c := &collectorPeer{process: p}
	options, err := clickhouse.ParseDSN(p.DSN)
	if err == nil {
		c.conn, err = clickhouse.Open(options)
	}
	if err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return c, nil
}

func (c *collectorPeer) close() error { return errors.Join(c.conn.Close(), c.stop()) }

// take times a load until a query counts all of it, as the Collector acknowledges what it has only queued.
func (c *collectorPeer) take(ctx context.Context, over spanTransport, load spanLoad, senders int) (intake, error) {
	c.sent.add(load.tally)
	return timeIntake(c.process, load, func() error {
		if err := load.send(ctx, "the Collector", over, c.access, "", senders); err != nil {
			return err
		}
		for {
			var stored uint64
			if err := c.conn.QueryRow(ctx, "SELECT count() FROM otel_traces").Scan(&stored); err != nil || stored >= c.sent.spans {
				return err
			}
			time.Sleep(countPoll)
		}
	})
}

// settle checks what is stored, lets the merges finish, and gives a span's bytes on disk.
func (c *collectorPeer) settle(ctx context.Context) (float64, error) {
	bytes, err := c.sent.settle(ctx, c.conn, "database = 'otel'", `
		SELECT count(), sum(reinterpretAsUInt64(reverse(unhex(SpanId)))), sum(Duration), sum(length(SpanAttributes)) FROM otel_traces`)
	if err != nil {
		return 0, fmt.Errorf("the Collector: %w", err)
	}
	return bytes, nil
}
