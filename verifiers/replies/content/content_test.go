package content

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/testkit/must"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

func read(d Decoder, data []byte) string {
	v, err := d.Decode(data, "it", &reading.Meter{NeedRoom: func() error { return nil }})
	if err != nil {
		return string(err.(*contract.Unresolved).Reason) + ": " + err.Error() //nolint:errorlint // a rung's error is never wrapped
	}
	return string(v.JSON())
}

type parts = map[string]string

// book makes a workbook whose first sheet has the header a, b and then the rows. Its styles are plain, a date, a time of day, both, and money.
func book(rows string, changed parts) []byte {
	all := parts{
		"_rels/.rels": `<Relationships><Relationship Id="1" Type="x/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="1" Type="x/worksheet" Target="one.xml"/><Relationship Id="2" Type="x/worksheet" Target="/xl/two.xml"/>
			<Relationship Id="3" Type="x/sharedStrings" Target="texts.xml"/><Relationship Id="4" Type="x/styles" Target="styles.xml"/></Relationships>`,
		"xl/workbook.xml": settings(""),
		"xl/texts.xml":    `<sst><si><t>a</t></si><si><r><t>b</t></r><rPh><t>guide</t></rPh></si><si><r><t>x_x000D_&#10;</t></r><r><t>y </t></r></si></sst>`,
		"xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-407]dd\.mm\.yy\ hh:mm"/><numFmt numFmtId="165" formatCode="[Red]0.00\ &quot;USD&quot;"/></numFmts>
			<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="20"/><xf numFmtId="164"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
		"xl/one.xml": `<worksheet><sheetData><row r="2"><c r="B2" t="s"><v>0</v></c><c r="C2" t="s"><v>1</v></c></row>` + rows + `</sheetData></worksheet>`,
		"xl/two.xml": `<worksheet/>`,
	}
	maps.Copy(all, changed)
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for name, text := range all {
		must.Get(must.Get(w.Create(name)).Write([]byte(text)))
	}
	must.Get(0, w.Close())
	return file.Bytes()
}

func settings(elements string) string {
	return `<workbook xmlns:r="r">` + elements + `<sheets><sheet name="One" r:id="1"/><sheet name="Two" r:id="2"/></sheets></workbook>`
}

func TestWorkbooks(t *testing.T) {
	row := func(a, b string) string { return `<row><c r="B3" ` + a + `</c><c ` + b + `</c></row>` }
	other := parts{"xl/two.xml": `<worksheet><row><c t="inlineStr"><is><t>z</t></is></c></row><row><c><v>1</v></c></row></worksheet>`}
	number := func(decimal string) Decoder {
		form := replies.FormSpec{As: "number", Decimal: decimal}.Compile(&contract.Compiler{}, contract.Place{})
		return Decoder{columns: []column{{"a", form}, {"b", form}}}
	}
	for name, c := range map[string]struct {
		Decoder
		rows    string
		changed parts
		want    string
	}{
		"numbers":           {rows: row(`><v>0.30000000000000004</v>`, `s="4"><v>12345678901234567890</v>`), want: `[{"a":0.3,"b":12345678901234567890}]`},
		"text":              {rows: row(`t="s"><v>2</v>`, `t="b"><v>1</v>`), want: `[{"a":"x\ny","b":true}]`},
		"a gap":             {rows: `<row><c r="C3" t="e"><v>#N/A</v></c></row><row><c r="B9" s="1"/></row>`, want: `[{"a":"","b":"#N/A"}]`},
		"dates":             {rows: row(`s="1"><v>46082</v>`, `s="3"><v>46082.437499999993</v>`), want: `[{"a":"2026-03-01","b":"2026-03-01T10:30:00"}]`},
		"early dates":       {rows: row(`s="1"><v>1</v>`, `s="2"><v>0.75</v>`), want: `[{"a":"1900-01-01","b":"18:00:00"}]`},
		"dates from 1904":   {rows: row(`s="1"><v>44620</v>`, `>`), changed: parts{"xl/workbook.xml": settings(`<workbookPr date1904="1"/>`)}, want: `[{"a":"2026-03-01","b":""}]`},
		"formulas":          {rows: row(`><f>1+1</f><v>2</v>`, `t="str"><f>""</f><v></v>`), want: `[{"a":2,"b":""}]`},
		"no result":         {rows: row(`><f>1+1</f><v/>`, `>`), want: "B3 has a formula that was never worked out"},
		"a stand-in result": {rows: row(`><f>1+1</f><v>0</v>`, `>`), changed: parts{"xl/workbook.xml": settings(`<calcPr fullCalcOnLoad="1"/>`)}, want: "never worked out"},
		"columns":           {Decoder: number(","), rows: row(`><v>1.234</v>`, `t="str"><v>1.234</v>`), want: `[{"a":1.234,"b":1234}]`},
		"merged":            {rows: `<mergeCell ref="B3:B4"/>`, want: "B3:B4 are merged"},
		"two sheets":        {changed: other, want: `the sheets ["One" "Two"]`},
		"a named sheet":     {Decoder: Decoder{sheet: "Two"}, changed: other, want: `[{"z":1}]`},
		"a wrong sheet":     {Decoder: Decoder{sheet: "two"}, want: `did you mean "Two"`},
		"a cut sheet":       {changed: parts{"xl/one.xml": "<worksheet><row>"}, want: "unexpected EOF"},
		"a missing text":    {rows: row(`t="s"><v>9</v>`, `>`), want: "lacks"},
		"far cells":         {rows: strings.Repeat(`<row><c r="XFD1"><v>1</v></c></row>`, 200), want: "too_large"},
		"a repeated text": {
			rows: strings.Repeat(`<row><c/><c t="s"><v>2</v></c></row>`, 3000), want: "too_large",
			changed: parts{"xl/texts.xml": "<sst><si><t>a</t></si><si><t>b</t></si><si><t>" + strings.Repeat("x", 100_000) + "</t></si></sst>"},
		},
	} {
		c.Format = AsXLSX
		if got := read(c.Decoder, book(c.rows, c.changed)); !strings.Contains(got, c.want) {
			t.Errorf("%s\n got %.300s\nwant %s", name, got, c.want)
		}
	}
}

func TestAnyNestingOfASheetsElementsEndsInRowsOrAReason(t *testing.T) {
	tags := rapid.SampledFrom([]string{"row", `row r="9223372036854775807"`, "c", `c r="B1"`, `c t="s"`, `c s="3"`, "v", "t", "f"})
	var elements func(t *rapid.T, depth int) string
	elements = func(t *rapid.T, depth int) (text string) {
		for _, tag := range rapid.SliceOfN(tags, 0, depth).Draw(t, "tags") {
			text += "<" + tag + ">" + elements(t, depth-1) + "<v>1</v></" + strings.Fields(tag)[0] + ">"
		}
		return text
	}
	rapid.Check(t, func(t *rapid.T) {
		if got := read(Decoder{Format: AsXLSX}, book(elements(t, 3), nil)); got[0] != '[' && !strings.HasPrefix(got, "wrong_type") {
			t.Error(got)
		}
	})
}

func TestAnArchiveIsHeldToItsStatedSize(t *testing.T) {
	for size, want := range map[uint64]string{1 << 40: "too_large", 1: "not a valid zip"} {
		var file bytes.Buffer
		w := zip.NewWriter(&file)
		must.Get(must.Get(w.CreateRaw(&zip.FileHeader{Name: "_rels/.rels", UncompressedSize64: size, CompressedSize64: 4})).Write([]byte("<a/>")))
		must.OK(t, w.Close())
		if got := read(Decoder{Format: AsXLSX}, file.Bytes()); !strings.Contains(got, want) {
			t.Errorf("a part of %d bytes gave %s", size, got)
		}
	}
}

func TestXMLKeepsEveryRowAndRefusesEveryCut(t *testing.T) {
	type list struct {
		XMLName xml.Name `xml:"r"`
		Rows    []string `xml:"row"`
	}
	d := Decoder{Format: AsXML, lists: []string{"r.row"}}
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.StringMatching(`[a-c <>&'"é\]]{0,4}`), 0, 4).Draw(t, "rows")
		text := must.Get(xml.MarshalIndent(list{Rows: rows}, "", rapid.SampledFrom([]string{"", " "}).Draw(t, "indent")))
		want := must.Get(expr.Decode(fmt.Appendf(nil, `{"r":{"row":%s}}`, must.Get(json.Marshal(append([]string{}, rows...))))))
		if got := read(d, text); got != string(want.JSON()) {
			t.Errorf("%s gave %s", text, got)
		}
		if got := read(d, text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")]); !strings.HasPrefix(got, "wrong_type") {
			t.Errorf("a part of %s gave %s", text, got)
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`<r a="1"><row>x</row></r>`, "a: &x [1]\nb: !t {<<: {c: *x}}", "a,b\n1,2", `<row><c r="B3" s="3"><v>1.5</v></c></row>`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range formats {
			d, input := Decoder{Format: Format(name), lists: []string{"r.row"}}, data
			if d.Format == AsXLSX {
				input = book(string(data), nil)
			}
			got := read(d, input)
			if _, err := expr.DecodeJSON([]byte(got), expr.MaxEvidenceNesting); err != nil && !strings.HasPrefix(got, "wrong_type") && !strings.HasPrefix(got, "too_large") {
				t.Errorf("as %s it gave %s: %v", name, got, err)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	const rows = 50_000
	for format, data := range map[Format][]byte{
		AsJSONLines: bytes.Repeat([]byte(`{"a":"A-17","b":12.5}`+"\n"), rows),
		AsCSV:       []byte("a,b\n" + strings.Repeat("A-17,12.5\n", rows)),
		AsYAML:      bytes.Repeat([]byte("- a: A-17\n  b: 12.5\n"), rows),
		AsXML:       []byte("<r>" + strings.Repeat("<row><a>A-17</a><b>12.5</b></row>", rows) + "</r>"),
		AsXLSX:      book(strings.Repeat(`<row><c r="B3" t="s"><v>2</v></c><c r="C3"><v>12.5</v></c></row>`, rows), nil),
	} {
		b.Run(string(format), func(b *testing.B) {
			b.ReportAllocs()
			for d := (Decoder{Format: format}); b.Loop(); {
				must.Get(d.Decode(data, "it", &reading.Meter{NeedRoom: func() error { return nil }}))
			}
		})
	}
}
