package lineage

import (
	"context"
	"math"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/ledger"
)

// inFamily takes the family twice, and matches every run if it is empty.
const inFamily = "(? = '' OR family = ?)"

// Pile is the runs that wait for a reviewer under one [readback.Run.Pile].
type Pile struct {
	Name    string
	Waiting uint64
	Runs    []*ledger.Record
}

// Piles gives the piles that are not empty, largest first. That of VERIFIED runs is sampled; the others give their newest.
func (s *Store) Piles(ctx context.Context, filter readback.QueueFilter) ([]Pile, error) {
	var positions []uint64
	piles, err := collect(ctx, s.conn, func(rows driver.Rows) (p Pile, err error) {
		var newest []uint64
		err = rows.Scan(&p.Name, &p.Waiting, &newest)
		positions = append(positions, newest...)
		return p, err
	}, `SELECT pile, count() AS waiting, arrayMap(p -> bitNot(p), groupArraySortedIf(?)(bitNot(position), pile != ?))
		FROM runs FINAL WHERE pile != '' AND `+inFamily+` GROUP BY pile ORDER BY waiting DESC, pile`,
		filter.Limit, readback.PileVerified, filter.Family, filter.Family)
	if err != nil {
		return nil, err
	}
	newest, err := s.records(ctx, positions)
	if err != nil {
		return nil, err
	}
	for i, p := range piles {
		runs := slices.Clone(newest)
		if p.Name == readback.PileVerified {
			if runs, err = s.draw(ctx, "pile = '"+readback.PileVerified+"'", filter); err != nil {
				return nil, err
			}
		}
		piles[i].Runs = slices.DeleteFunc(runs, func(r *ledger.Record) bool { return r.Pile() != p.Name })
	}
	return piles, nil
}

// Unlabelled gives a random sample of the runs that have choices with no label.
func (s *Store) Unlabelled(ctx context.Context, filter readback.QueueFilter) ([]*ledger.Record, error) {
	return s.draw(ctx, "unlabelled", filter)
}

// draw gives the runs with the lowest lots among those that meet a condition. It looks under
// a ceiling that rises, so the index on lot spares it all but a few granules of a long history.
func (s *Store) draw(ctx context.Context, condition string, filter readback.QueueFilter) ([]*ledger.Record, error) {
	query := "SELECT position FROM runs FINAL WHERE position IN (SELECT position FROM runs WHERE lot <= ? AND " +
		condition + " AND " + inFamily + ") AND " + condition + " ORDER BY lot, position LIMIT ?"
	for ceiling := uint64(1<<18 - 1); ; ceiling = ceiling<<4 | 0xf {
		positions, err := collect(ctx, s.conn, column[uint64], query, ceiling, filter.Family, filter.Family, filter.Limit)
		if err != nil {
			return nil, err
		}
		if len(positions) == filter.Limit || ceiling >= math.MaxUint32 {
			records, err := s.records(ctx, positions)
			slices.SortFunc(records, func(a, b *ledger.Record) int { return int(a.Lot) - int(b.Lot) })
			return records, err
		}
	}
}
