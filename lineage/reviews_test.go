package lineage_test

import (
	"testing"

	"github.com/readback/readback"
)

func BenchmarkReviewQueueAtAMillionRuns(b *testing.B) {
	store, conn := spanStore(b)
	// Each run has an open revision and a finished one. One in fifty is a false done.
	err := conn.Exec(b.Context(), `INSERT INTO runs (position, revision, pile, lot, record)
		SELECT intDiv(number, 2) + 1 AS p, number % 2 + 1 AS r, multiIf(r = 1, '', p % 50 = 0, 'false_done', 'verified') AS kind, intHash32(p),
			format('{{"run":{{"verdict":"{}","claim":{{"status":"done"}},"key":"{}"}}}}', if(kind = 'verified', 'VERIFIED', 'REFUTED'), repeat('k', 500))
		FROM numbers(2000000) SETTINGS optimize_on_insert = 0, min_insert_block_size_rows = 100000`)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		piles, err := store.Piles(b.Context(), readback.QueueFilter{Limit: 10})
		if err != nil || len(piles) != 2 || piles[0].Waiting != 980_000 || len(piles[0].Runs) != 10 || len(piles[1].Runs) != 10 {
			b.Fatalf("got %+v, %v", piles, err)
		}
	}
}
