package store

import (
	"context"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/internal/record"
)

// watermarkKind is the entry whose journal position says how far the projection has come.
const watermarkKind = "watermark"

// Project stores the events. The watermark goes in last, so it never claims rows that are missing.
func (s *Store) Project(ctx context.Context, through uint64, events record.Events) error {
	rows, rowsCtx := errgroup.WithContext(ctx)
	rows.Go(func() error { return insert(rowsCtx, s.conn, runsTable, events.Runs, appendRun) })
	rows.Go(func() error { return insert(rowsCtx, s.conn, handlesTable, events.Runs, appendHandles) })
	rows.Go(func() error { return insert(rowsCtx, s.conn, linksTable, linksOf(events.Runs), appendLinks) })
	rows.Go(func() error { return insert(rowsCtx, s.conn, logTable, events.Leaves, appendLeaf) })
	if err := rows.Wait(); err != nil {
		return err
	}
	appendEntry := func(b driver.Batch, e record.Entry) error { return b.Append(e.Kind, e.Key, through, []byte(e.Body)) }
	entries := slices.Clip(events.Entries)
	// A replica shows a block before it has its quorum, and may yet lose it. So there the watermark goes in alone.
	if _, replicated := s.conn.(*replicas); replicated {
		if err := insert(ctx, s.conn, entriesTable, entries, appendEntry); err != nil {
			return err
		}
		entries = nil
	}
	return insert(ctx, s.conn, entriesTable, append(entries, record.Entry{Kind: watermarkKind}), appendEntry)
}

func appendRun(b driver.Batch, r *record.Record) error {
	var status, verdict, countsAs string
	ordinal, as := r.CountsAs()
	if as != nil {
		countsAs = as.String()
	}
	if r.Claim != nil {
		// A search for false dones finds only those that were stated.
		if status = string(r.Claim.Status); r.Claim.Inferred != "" {
			status += "/" + string(r.Claim.Inferred)
		}
	}
	if r.Verdict != nil {
		verdict = r.Verdict.String()
	}
	var reasons []string
	for _, source := range r.Sources {
		if !source.Resolved {
			reasons = append(reasons, string(source.Reason))
		}
	}
	return b.Append(r.Position, r.Revision, record.HandleOf(r.ID), r.Contract, r.ContractDigest, r.Family, r.Key,
		map[string]string(r.Versions), r.Agent, r.OpenedBy, r.OpenedAt, string(r.State), status, verdict, reasons,
		r.Rereading() || r.AwaitsLasting() || r.MayRetry(), r.Pile(), r.HasUnlabelled(), r.Lot, r.Erasure,
		uint32(r.Counting.Registration), uint64(ordinal), countsAs, r.Bytes())
}

func appendHandles(b driver.Batch, r *record.Record) error {
	for _, h := range r.Handles() {
		if err := b.Append(h, r.Position); err != nil {
			return err
		}
	}
	return nil
}

func appendLeaf(b driver.Batch, leaf record.Leaf) error {
	return b.Append(leaf.Index, string(leaf.Kind), leaf.RunPosition, leaf.Registration, leaf.Hashes, []byte(leaf.Bundle))
}

// Watermark gives the journal position up to which everything is stored.
func (s *Store) Watermark(ctx context.Context) (position uint64, err error) {
	err = s.conn.QueryRow(ctx, "SELECT max(journal_position) FROM entries WHERE kind = ?", watermarkKind).Scan(&position)
	return position, err
}

// Entries gives the newest body of each of the writer's entries.
func (s *Store) Entries(ctx context.Context) ([]record.Entry, error) {
	return collect(ctx, s.conn, scanEntry, "SELECT kind, key, body FROM entries FINAL WHERE kind NOT IN (?, ?, ?)", watermarkKind, movedKind, record.CaseKind)
}

func scanEntry(rows driver.Rows) (e record.Entry, err error) {
	var body string
	err = rows.Scan(&e.Kind, &e.Key, &body)
	e.Body = []byte(body)
	return e, err
}
