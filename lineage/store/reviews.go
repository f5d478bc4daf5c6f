package store

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
)

// inFamily takes the family twice, and matches every run if it is empty.
const inFamily = "(? = '' OR family = ?)"

// countedRuns is how many of the newest runs are looked at to count the VERIFIED ones, which are nearly all runs.
const countedRuns = 100_000

// Pile is the runs that wait for a reviewer under one [readback.Run.Pile].
type Pile struct {
	Name    string
	Waiting uint64
	// ForOthers counts the runs that the filter's reviewer may not review, which Waiting leaves out.
	ForOthers uint64
	// AtLeast is set when older runs were not counted.
	AtLeast bool
	// Next is set when there are older runs than these, in a pile that lists its newest.
	Next uint64
	Runs []*record.Record
}

// reviewable is the condition that the filter's reviewer may review a run, as far as the columns tell.
// A run's key is left out of its row exactly when its content is withheld.
func reviewable(filter rpc.QueueFilter) (condition string, args []any) {
	by := filter.Reviewer
	if by == nil {
		return "true", nil
	}
	return "(agent != ? AND opened_by != ? AND (key != '' OR contract IN (?)))", []any{by.Name, by.Name, append([]string{""}, by.Grants...)}
}

// Piles gives the piles that are not empty: a sample of VERIFIED runs, and then the newest of the others, largest pile first.
func (s *Store) Piles(ctx context.Context, filter rpc.QueueFilter) ([]Pile, error) {
	var verified Pile
	var others []Pile
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { verified, err = s.verifiedPile(ctx, filter); return err })
	both.Go(func() (err error) { others, err = s.doubtedPiles(ctx, filter); return err })
	if err := both.Wait(); err != nil || verified.Waiting+verified.ForOthers == 0 {
		return others, err
	}
	return append([]Pile{verified}, others...), nil
}

func (s *Store) verifiedPile(ctx context.Context, filter rpc.QueueFilter) (Pile, error) {
	const condition = "pile = '" + readback.PileVerified + "'"
	p := Pile{Name: readback.PileVerified}
	last, err := s.lastPosition(ctx)
	if err != nil {
		return p, err
	}
	if p.Runs, err = s.draw(ctx, condition, filter, last); err != nil {
		return p, err
	}
	p.keepOwn()
	var recent uint64
	mine, args := reviewable(filter)
	err = s.conn.QueryRow(ctx, "SELECT countIf("+mine+") AS own, toUInt64(count() - own) FROM runs FINAL WHERE position > ? AND "+condition+" AND "+inFamily,
		append(args, last-min(last, countedRuns), filter.Family, filter.Family)...).Scan(&recent, &p.ForOthers)
	if p.Waiting = uint64(len(p.Runs)); len(p.Runs) == filter.Limit {
		p.Waiting, p.AtLeast = max(p.Waiting, recent), last > countedRuns
	}
	return p, err
}

// doubtedPiles covers all history, but compares the revisions only of runs that were ever on such a pile.
func (s *Store) doubtedPiles(ctx context.Context, filter rpc.QueueFilter) ([]Pile, error) {
	const doubted = " NOT IN ('', '" + readback.PileVerified + "')"
	var positions []uint64
	mine, args := reviewable(filter)
	piles, err := collect(ctx, s.conn, func(rows driver.Rows) (p Pile, err error) {
		var newest []uint64
		err = rows.Scan(&p.Name, &p.Waiting, &p.ForOthers, &newest)
		if len(newest) > filter.Limit {
			newest, p.Next = newest[:filter.Limit], newest[filter.Limit-1]
		}
		positions = append(positions, newest...)
		return p, err
	}, `SELECT latest, countIf(own) AS waiting, countIf(NOT own), arrayMap(p -> bitNot(p), groupArraySortedIf(?)(bitNot(position), own AND position < ?))
		FROM (SELECT position, argMax(pile, revision) AS latest, argMax(`+mine+`, revision) AS own FROM runs
			WHERE position IN (SELECT position FROM runs WHERE pile`+doubted+` AND `+inFamily+`) GROUP BY position)
		WHERE latest`+doubted+` GROUP BY latest ORDER BY waiting DESC, latest SETTINGS use_index_for_in_with_subqueries_max_values = 1000`,
		slices.Concat([]any{filter.Limit + 1, cmp.Or(filter.Before, math.MaxInt64)}, args, []any{filter.Family, filter.Family})...)
	if err != nil {
		return nil, err
	}
	newest, err := s.Records(ctx, positions)
	for i := range piles {
		piles[i].Runs = slices.Clone(newest)
		piles[i].keepOwn()
	}
	return piles, err
}

// keepOwn drops the runs of other piles, which includes any that moved between two queries.
func (p *Pile) keepOwn() {
	p.Runs = slices.DeleteFunc(p.Runs, func(r *record.Record) bool { return r.Pile() != p.Name })
}

// Unlabelled gives a random sample of the runs that have choices with no label.
func (s *Store) Unlabelled(ctx context.Context, filter rpc.QueueFilter) ([]*record.Record, error) {
	last, err := s.lastPosition(ctx)
	if err != nil {
		return nil, err
	}
	return s.draw(ctx, "unlabelled = true", filter, last)
}

func (s *Store) lastPosition(ctx context.Context) (last uint64, err error) {
	err = s.conn.QueryRow(ctx, "SELECT max(position) FROM runs").Scan(&last)
	return last, err
}

// draw gives the runs with the lowest lots among those, of so many in all, that meet a condition. It looks under
// a ceiling that rises, so the index on lot spares it all but a few granules of a long history.
func (s *Store) draw(ctx context.Context, condition string, filter rpc.QueueFilter, among uint64) ([]*record.Record, error) {
	mine, args := reviewable(filter)
	query := "SELECT position FROM runs FINAL WHERE position IN (SELECT position FROM runs WHERE lot <= ? AND " +
		condition + " AND " + inFamily + " AND " + mine + ") AND " + condition + " ORDER BY lot, position LIMIT ?"
	// About four times as many runs as are wanted lie under the first ceiling.
	for ceiling := max(1, 4*uint64(filter.Limit)<<32/max(among, 1)); ; ceiling *= 32 {
		positions, err := collect(ctx, s.conn, column[uint64], query, slices.Concat([]any{ceiling, filter.Family, filter.Family}, args, []any{filter.Limit})...)
		if err != nil {
			return nil, err
		}
		if len(positions) == filter.Limit || ceiling >= math.MaxUint32 {
			records, err := s.Records(ctx, positions)
			slices.SortFunc(records, func(a, b *record.Record) int { return int(a.Lot) - int(b.Lot) })
			return records, err
		}
	}
}
