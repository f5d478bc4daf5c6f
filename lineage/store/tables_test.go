package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

// In a rolling upgrade, a newer server adds columns while this one still writes.
func TestEveryInsertWorksAfterAColumnIsAdded(t *testing.T) {
	t.Parallel()
	db, conn := spanStore(t)
	ctx, now := t.Context(), time.Now()
	for _, table := range store.TableNames() {
		if err := conn.Exec(ctx, "ALTER TABLE "+table+" ADD COLUMN added_later String DEFAULT 'unset' FIRST"); err != nil {
			t.Fatal(err)
		}
	}
	projectRun(t, db, 1, readback.Run{Opening: readback.Opening{Contract: "refund", Key: "k"}, Position: 1})
	if err := errors.Join(
		db.Project(ctx, 2, record.Events{Leaves: []record.Leaf{{Kind: record.LeafReceipt, Bundle: []byte("{}")}}}),
		db.PutPart(ctx, blob.Part{Run: record.IDOf("refund", "k"), Digest: "d", Data: []byte("x")}),
		db.SaveHandleFilter(ctx, 0, 1, []byte("x")),
		db.InsertSpans(ctx, []prov.Span{spanNo(1, 1)}),
		db.InsertEdges(ctx, []prov.Edge{{From: prov.KindDatum.Node("a"), Relation: prov.WasDerivedFrom, To: prov.KindDatum.Node("b"), By: "bot"}}),
		db.SaveRejections(ctx, uuid.New(), []rpc.RefusedCalls{{Count: 1, First: now, Last: now}}),
		db.SaveTokenUses(ctx, map[string]time.Time{"bot": now}),
	); err != nil {
		t.Fatal(err)
	}
	for _, table := range store.TableNames() {
		var rows, shifted uint64
		err := conn.QueryRow(ctx, "SELECT count(), countIf(added_later != 'unset') FROM "+table).Scan(&rows, &shifted)
		if err != nil || rows == 0 && !strings.HasSuffix(table, "_v1") || shifted > 0 {
			t.Errorf("%s has %d rows, of which %d fill the new column (%v); this test must insert into every table", table, rows, shifted, err)
		}
	}
}
