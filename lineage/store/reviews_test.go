package store_test

import (
	"testing"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/store"
)

// millionRuns stores an open revision and a finished one of each run. One in fifty is a false done.
func millionRuns(b *testing.B) *store.Store {
	b.Helper()
	db, conn := spanStore(b)
	err := conn.Exec(b.Context(), `INSERT INTO runs (position, revision, pile, lot, key, agent, versions, opened_at, record)
		SELECT intDiv(number, 2) + 1 AS p, number % 2 + 1 AS r, multiIf(r = 1, '', p % 50 = 0, 'false_done', 'verified') AS kind, intHash32(p),
			concat('order-', toString(p)), if(p = 7, 'rare', 'common'), map('model', if(p = 7, 'old', 'new')), toDateTime64(1800000000 + p, 6, 'UTC'),
			format('{{"run":{{"verdict":"{}","claim":{{"status":"done"}},"key":"{}"}}}}', if(kind = 'verified', 'VERIFIED', 'REFUTED'), repeat('k', 500))
		FROM numbers(2000000) SETTINGS optimize_on_insert = 0, min_insert_block_size_rows = 100000`)
	if err != nil {
		b.Fatal(err)
	}
	return db
}

func BenchmarkSearchAtAMillionRuns(b *testing.B) {
	db := millionRuns(b)
	for name, filter := range map[string]rpc.RunFilter{
		"key": {Find: "order-7"}, "agent": {Agent: "rare"}, "version": {Version: "model=old"}, "time": {Until: "2027-01-15T08:00:02Z"},
	} {
		filter.Limit = 50
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if runs, err := db.Search(b.Context(), filter, ""); err != nil || len(runs) != 1 {
					b.Fatalf("got %d runs, %v", len(runs), err)
				}
			}
		})
	}
}

func BenchmarkReviewQueueAtAMillionRuns(b *testing.B) {
	db := millionRuns(b)
	for b.Loop() {
		piles, err := db.Piles(b.Context(), rpc.QueueFilter{Limit: 10})
		if err != nil || len(piles) != 2 || piles[0].Waiting != 98_000 || !piles[0].AtLeast || piles[1].Waiting != 20_000 || len(piles[0].Runs) != 10 || len(piles[1].Runs) != 10 {
			b.Fatalf("got %+v, %v", piles, err)
		}
	}
}
