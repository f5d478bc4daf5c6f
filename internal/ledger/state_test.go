package ledger

import (
	"reflect"
	"testing"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/recordtest"
)

func TestEveryEntrysShapeIsPinned(t *testing.T) {
	rows := map[string]reflect.Type{record.CaseKind: reflect.TypeFor[bool]()}
	for kind, table := range new(state).Tables() {
		if kind != record.CaseKind {
			rows[kind] = reflect.ValueOf(table).MethodByName("Get").Type().Out(0)
		}
	}
	recordtest.Pin(t, "testdata/entries.shape", rows)
}
