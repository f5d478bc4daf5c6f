package blob_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/lineage/store"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestEvidenceComesBackWholeOrNotAtAll(t *testing.T) {
	db, err := store.Open(t.Context(), testkit.ClickHouse(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	run := record.IDOf("job", "a")
	for size, inline := range map[int]bool{32 << 10: true, 32<<10 + 1: false, 4 << 20: false, 4<<20 + 1: false} {
		value := bytes.Repeat([]byte("1"), size)
		sources := []readback.Evidence{{Value: value}}
		if err := blob.Stow(t.Context(), db, run, "salt", sources); err != nil || (sources[0].Value != nil) != inline {
			t.Fatalf("%d bytes: kept %d inline, %v", size, len(sources[0].Value), err)
		}
		if got, err := blob.Fetch(t.Context(), db, run, "salt", sources[0]); err != nil || !bytes.Equal(got.Value, value) {
			t.Errorf("%d bytes: got %d, %v", size, len(got.Value), err)
		}
		if inline {
			continue
		}
		if got, err := blob.Fetch(t.Context(), db, record.IDOf("job", "b"), "salt", sources[0]); !errors.Is(err, blob.ErrDamaged) || got.Value != nil {
			t.Errorf("%d bytes, missing: got %d, %v", size, len(got.Value), err)
		}
	}
}
