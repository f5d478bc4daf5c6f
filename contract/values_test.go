package contract_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
)

// onValues judges an expression in which a and b are fields of a source.
func onValues(t *testing.T, expect string) func(a, b any) readback.Check {
	c := parse(t, oneCheck("cel.bind(a, x.a, cel.bind(b, x.b, "+expect+"))", ""))
	return func(a, b any) readback.Check {
		value, err := json.Marshal(map[string]any{"a": a, "b": b})
		if err != nil {
			t.Fatal(err)
		}
		return c.Judge(refundFacts, []readback.Evidence{read("x", string(value))}).Checks[0]
	}
}

func TestTextsAreEqualByMeaning(t *testing.T) {
	opposite := map[string]string{"pass": "fail", "fail": "pass", "error": "error"}
	for _, expect := range []string{
		"a == b", "!(a != b)", "a in ['z', b]", "[a] == [b]", "{'k': [a]} == {'k': [b]}", "size([a, b].distinct()) == 1", "size([[a, 1], [b, 1]].distinct()) == 1",
		"sets.contains(['z', a], [b])", "sets.equivalent([a], [b])", "sets.intersects([a], [b])", "[a].hasOnly([b])", "[a, 'id_5x'].sort() == ['id_5x', b].sort()",
		"[a, '3'].sortBy(v, v) == ['3', b].sortBy(v, v)",
	} {
		holds, negated := onValues(t, expect), onValues(t, "!("+expect+")")
		for _, c := range [][3]string{
			{"Jos\u00e9", "Jose\u0301", "pass"},
			{"2027-01-02T09:00:00+02:00", "2027-01-02T07:00:00.000Z", "pass"},
			{"2027-01-02 07:00:00+00", "2027-01-02t07:00:00z", "pass"},
			{"2027-01-02T07:00:00.0000000", "2027-01-02T07:00:00", "pass"},
			{"0.00", "0.00", "pass"},
			{"0.00", "0", "error"}, {"-0", "0E-8", "error"}, {"1,000", "1000", "error"}, {"1.200", "1200", "error"}, {"5,5", "5.50", "error"},
			{"007", "7", "error"}, {"1e3", "1000", "error"}, {"$5.00", "$5", "error"}, {"$5", "5", "error"}, {"0.00 USD", "0 USD", "error"}, {"5.0%", "5%", "error"},
			{"2027-01-02T07:00:00", "2027-01-02T07:00:00Z", "error"}, {"2027-01-02", "2027-01-02T00:00:00Z", "error"},
			{"2027-01-02T09:00:00+02:00", "2027-01-02T09:00:00Z", "fail"}, {"2027-01-02", "2027-01-03", "fail"},
			{"01234", "01243", "fail"}, {"10", "100", "fail"}, {"-5", "5", "fail"}, {"$5", "€5", "fail"}, {"0e1234", "0e5678", "fail"},
			{"INV-007", "INV-7", "fail"}, {"1.10.0", "1.1.0", "fail"}, {"usd", "USD", "fail"}, {"x²", "x2", "fail"}, {"", "0", "fail"},
		} {
			for _, pair := range [][2]string{{c[0], c[1]}, {c[1], c[0]}} {
				if got := holds(pair[0], pair[1]); outcome(got) != c[2] || outcome(negated(pair[0], pair[1])) != opposite[c[2]] {
					t.Errorf("%s on %q: %s (%s), want %s", expect, pair, outcome(got), got.Detail, c[2])
				}
			}
		}
	}
}

func TestTextsAreOrderedOnlyInKnownForms(t *testing.T) {
	// Each pair is in rising order.
	known := [][2]string{
		{"2027-01-02T09:00:00+02:00", "2027-01-02T08:00:00Z"}, {"2027-01-02T08:00:00Z", "2027-01-02T08:00:00.5Z"}, {"2026-12-31", "2027-01-02"},
		{"2027-01-01", "2027-01-02T08:00:00Z"}, {"2027-01-02 08:00", "2027-01-02 09:00"}, {"2027-01-01T08:00:00", "2027-01-02T08:00:00Z"},
		{"2026/12/31", "2027/01/02"}, {"2026-12", "2027-01"}, {"09:30", "17:00"}, {"01234", "90210"}, {"INV-0009", "INV-0010"}, {"$10.00", "$50.00"},
		{"1.8.9", "1.9.0"}, {"A", "B"}, {"01ARZ3NDEKTSV4RRFFQ69G5FAV", "01BX5ZZKBKACTAV9WEVGEMMVRZ"},
	}
	unsure := [][2]string{
		{"$50.00", "$1000.00"}, {"1.9.0", "1.10.0"}, {"9", "10"}, {"-5", "-3"}, {"-$5", "-$3"}, {"(5)", "(3)"}, {"0.00", "0"}, {"item9", "item10"},
		{"31/12/2026", "02/01/2027"}, {"31.12.26", "02.01.27"}, {"Jan 2", "Feb 1"}, {"10:00 AM", "09:00 PM"}, {"12:30 PM", "01:30 PM"},
		{"3 days ago", "2 days ago"}, {"9 KB", "1 MB"}, {"2027-01-02T09:00:00", "2027-01-02T08:00:00Z"}, {"apple", "Zebra"}, {"Émile", "Zoe"},
	}
	for _, expect := range []string{"a < b", "a <= b", "b > a", "b >= a", "!(a > b)", "[b, a].sort()[0] == a", "[b, a].sortBy(v, v)[1] == b"} {
		judge := onValues(t, expect)
		for want, pairs := range map[string][][2]string{"pass": known, "error": unsure} {
			for _, pair := range pairs {
				if got := judge(pair[0], pair[1]); outcome(got) != want {
					t.Errorf("%s on %q: %s (%s), want %s", expect, pair, outcome(got), got.Detail, want)
				}
			}
		}
	}
}

func TestValues(t *testing.T) {
	const zoned = "time(a, '2006-01-02 15:04 MST', 'America/New_York') == timestamp(b)"
	const local = "time(a, '2006-01-02 15:04', 'America/New_York') == timestamp(b)"
	for _, c := range []struct {
		expect string
		a, b   any
		want   string
	}{
		{"a > b", "low", "high", "error"},
		{"bytes(a) > bytes(b)", "low", "high", "pass"},
		{"a.sort() == b", []string{"pear", "apple"}, []string{"apple", "pear"}, "pass"},
		{"a.sort() == b", []string{"b2@x.example", "a10@x.example"}, []string{"a10@x.example", "b2@x.example"}, "pass"},
		{"a >= b && b <= a && !(a < b) && !(b > a)", "2027-01-02T08:00:00Z", "2027-01-02", "pass"},
		{"a <= b", "2027-01-02T08:00:00Z", "2027-01-02", "error"},
		{"b in a && sets.contains(a, [b])", []string{"1.1", "1.10"}, "1.10", "pass"},
		{"a.contains(b) && a.startsWith(b) && a.matches('^Jos\u00e9 ') && a.indexOf('R') == 5 && size(a) == 6", "Jose\u0301 R", "Jos\u00e9", "pass"},
		{"b in a && a[b] == 1 && a == {b: 1, 'f': 2}", map[string]int{"e\u0301": 1, "f": 2}, "\u00e9", "pass"},

		{"19.99 * 100 == 1999 && 1 + 0.5 == 1.5 && 2u * 1.5 == 3 && double(size(b)) * 2 == size(b) + 1", 0, "b", "pass"},
		{"math.round(a * 100) == 2000 && math.floor(a) == 19 && math.ceil(-a) == -19 && math.round(-2.5) == -3 && math.isFinite(double(a))", 19.995, 0, "pass"},
		{"a / 3 * 3 == a && a / 3 + a / 6 == 50 && a / 3 > 33.33 && int(a / 3) == 33 && a / 3 % 1 == 1 / 3", 100, 0, "pass"},
		{"string(a / 3).startsWith('33.3333333333') && '%.2f'.format([a / 3]) == '33.33'", 100, 0, "pass"},
		{"type(20.0) == double && type(a) == double && type(a) == int && type(b) != int && type(a) == type(b) && type(a) != string", 20, 1.5, "pass"},

		{"decimal(a) < 2", "1.200", 0, "error"},
		{"double(a) < 2", "1.299 €", 0, "error"},
		{"decimal(a, ',') == 1200 && decimal(a, '.') == 1.2 && decimal(b) == 75.25", "1.200", "75,25", "pass"},
		{"decimal(a) == 0.125 && decimal(b) == 1234567.5", "0.125", "12,34,567.50", "pass"},
		{"decimal(a, '.') > 0", "75,25", 0, "error"},
		{"decimal(a, ';') > 0", "75", 0, "error"},

		{zoned, "2026-07-01 10:00 GMT-7", "2026-07-01T17:00:00Z", "pass"},
		{zoned, "2026-07-01 10:00 UTC+5:30", "2026-07-01T04:30:00Z", "pass"},
		{zoned, "2026-07-01 10:00 GMT", "2026-07-01T10:00:00Z", "pass"},
		{zoned, "2026-11-01 01:30 EDT", "2026-11-01T05:30:00Z", "pass"},
		{zoned, "2026-11-01 01:30 EST", "2026-11-01T06:30:00Z", "pass"},
		{zoned, "2026-07-01 10:00 EST", "2026-07-01T15:00:00Z", "error"},
		{zoned, "2026-07-01 10:00 +03", "2026-07-01T10:00:00Z", "error"},
		{zoned, "2026-07-01 10:00 GMT+20", "2026-07-01T10:00:00Z", "error"},
		{local, "2026-11-01 01:30", "2026-11-01T05:30:00Z", "error"},
		{local, "2026-03-08 02:30", "2026-03-08T07:30:00Z", "error"},
		{"time(a, '2006-01-02 15:04 MST-0700', 'UTC') == timestamp(b)", "2026-07-01 10:00 UTC-0700", "2026-07-01T17:00:00Z", "pass"},
		{"time(a, '2006-01-02T15:04:05Z', 'Europe/Paris') == timestamp(a)", "2026-07-01T10:00:00Z", 0, "pass"},
		{"time(a, '2006-01-02 3:04', 'UTC') == timestamp(b)", "2026-07-01 9:00", "2026-07-01T09:00:00Z", "error"},
	} {
		if got := onValues(t, c.expect)(c.a, c.b); outcome(got) != c.want || strings.Contains(got.Detail, "runtime error") {
			t.Errorf("%s on %v and %v: %s (%s), want %s", c.expect, c.a, c.b, outcome(got), got.Detail, c.want)
		}
	}
}

func TestDiffGoesByMeaning(t *testing.T) {
	c := parse(t, oneCheck("size(diff.x.changed) == 0 && size(diff.x.added) == 0", ""))
	reading := func(id, v string) []readback.Evidence {
		return []readback.Evidence{read("x", fmt.Sprintf(`[{"id":"1.1"},{"id":"1.10"},{"id":%q,"v":%s}]`, id, v))}
	}
	for _, test := range [][3]string{
		{`"2027-01-02T09:00:00+02:00"`, `"2027-01-02T07:00:00Z"`, "pass"}, {`"0.00"`, `"0"`, "unproven"}, {`"1"`, `"10"`, "fail"}, {`"0"`, `0`, "fail"},
	} {
		got := c.Judge(contract.Facts{Before: reading("e\u0301", test[0])}, reading("\u00e9", test[1])).Checks[0]
		if outcome(got) != test[2] {
			t.Errorf("%s: %s (%s)", test, outcome(got), got.Detail)
		}
	}
}

// written draws a way to write a number of thousandths.
func written(t *rapid.T, thousandths int) (text, separator string) {
	style := rapid.SampledFrom([][2]string{{".", ""}, {".", ","}, {",", "."}, {",", ""}, {",", "\u202f"}, {".", "'"}}).Draw(t, "style")
	digits := fmt.Sprintf("%04d", max(thousandths, -thousandths))
	whole, fraction := digits[:len(digits)-3], digits[len(digits)-3:]
	for i := len(whole) - 3; i > 0; i -= 3 {
		whole = whole[:i] + style[1] + whole[i:]
	}
	if kept := max(len(strings.TrimRight(fraction, "0")), rapid.IntRange(0, 3).Draw(t, "places")); kept > 0 {
		whole += style[0] + fraction[:kept]
	}
	if thousandths < 0 {
		whole = "-" + whole
	}
	return whole + rapid.SampledFrom([]string{"", " €"}).Draw(t, "currency"), style[0]
}

func TestWrittenNumbersAreNeverMisread(t *testing.T) {
	guessed, stated := onValues(t, "decimal(a) * 1000 == b"), onValues(t, "decimal(a[0], a[1]) * 1000 == b")
	equal, less := onValues(t, "a == b"), onValues(t, "a < b")
	number := rapid.OneOf(rapid.IntRange(-2e9, 2e9), rapid.SampledFrom([]int{0, 1200, 1299, 1200000, 1299000, 75250}))
	rapid.Check(t, func(t *rapid.T) {
		x, y := number.Draw(t, "x"), number.Draw(t, "y")
		a, separator := written(t, x)
		b, _ := written(t, y)
		again, _ := written(t, x)
		if guessed(a, x).Result == readback.Fail || stated([]string{a, separator}, x).Result != readback.Pass || equal(a, again).Result == readback.Fail {
			t.Fatalf("%q and %q are both %d thousandths", a, again, x)
		}
		if got := less(a, b).Result; a != b && got != readback.Undecided && (got == readback.Pass) != (x < y) {
			t.Fatalf("%q < %q gives %s", a, b, got)
		}
	})
}

func TestLocalTimesAreNeverMisread(t *testing.T) {
	judge := onValues(t, "int(time(a[0], a[1], a[2])) == b")
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"Europe/Paris", "America/New_York", "Australia/Lord_Howe", "America/Havana", "Asia/Kolkata"}).Draw(t, "zone")
		zone, _ := time.LoadLocation(name)
		_, change := time.Date(2026, time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, zone).ZoneBounds()
		if change.IsZero() {
			change = time.Unix(1e9, 0)
		}
		since := time.Duration(rapid.IntRange(-150, 150).Draw(t, "minutes")) * time.Minute
		at, layout := change.Add(since).In(zone), time.DateTime+rapid.SampledFrom([]string{"", " -0700"}).Draw(t, "offset")
		got := judge([]string{at.Format(layout), layout, name}, at.Unix())
		if got.Result == readback.Fail || got.Result != readback.Pass && (layout != time.DateTime || since.Abs() > time.Hour) {
			t.Fatalf("%s: %s", at, got.Detail)
		}
	})
}

func TestLongListsOfTextsFitTheBudget(t *testing.T) {
	ids, times := make([]string, 100_000), make([]string, 100_000)
	for i := range ids {
		ids[i], times[i] = strconv.Itoa(i), time.Unix(int64(i*7919%len(ids)), 0).UTC().Format(time.RFC3339)
	}
	for _, expect := range []string{"size(a.distinct()) == size(a) && !('100000' in a)", "b.sort()[0] == '1970-01-01T00:00:00Z'"} {
		if got := onValues(t, expect)(ids, times); got.Result != readback.Pass {
			t.Errorf("%s: %s", expect, got.Detail)
		}
	}
}
