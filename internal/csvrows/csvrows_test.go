package csvrows_test

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback/internal/csvrows"
	_ "github.com/readback/readback/internal/testkit/seed"
)

func TestAsPeopleSaveIt(t *testing.T) {
	const clean = "[a b][1 2]"
	for text, want := range map[string]string{
		"a,b\n1,2": clean, "\uFEFFa;b\r\n1;2\r\n": clean, "a\tb\r1\t2\r": clean, "sep=;\na;b\n1;2\n": clean, "\n a, b,\n,,\n1, \"2\",\n\n": clean,
		"\xff\xfea\x00,\x00b\x00\n\x001\x00,\x002\x00": clean, "a\n1\n": "[a][1]",
		"Report\na,b\n1,2": "line 2", "Report\na;b\n1;2": "line 2", "Report,\na,b\n1,2": "line 2", "a,b\n1": "cut short", ",a,b\n0,1,2": "row numbers",
		"\n": "not even a header", "a,a\n1,2": "two columns", "a,b;c\n1,2;3": "more than one way", "a,b\n\xe9,2": "UTF-8", "a,b\n1,2\na,b": "repeats the header",
	} {
		table, err := csvrows.Read([]byte(text))
		got := fmt.Sprint(table.Columns)
		for _, row := range table.Rows {
			got += fmt.Sprint(row.Cells)
		}
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOf(rapid.SliceOfN(rapid.StringMatching(`x[é,;|"\t\n ]{0,4}y`), 2, 2)).Draw(t, "rows")
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		if err := w.WriteAll(append([][]string{{"a", "b"}}, rows...)); err != nil {
			t.Fatal(err)
		}
		table, err := csvrows.Read([]byte(text.String()))
		if err != nil || !slices.EqualFunc(table.Rows, rows, func(r csvrows.Row, cells []string) bool { return slices.Equal(r.Cells, cells) }) {
			t.Fatalf("got %v, %v", table, err)
		}
	})
}
