package csvrows

import "testing"

func TestWhatASpreadsheetWouldConvertIsMarkedAsText(t *testing.T) {
	for _, text := range []string{
		"Mar-1", "MARCH1", "SEPT2", "oct 4", "Dec/25", "May 2026", "Jan 5, 2026 3:00 PM", "Mon, 3 Mar 2026", "Mär-1", "août 2026",
		"TRUE", "false", "True ", "WAHR", "USD 5", "R$ 1.200,50", "kr 12", "1-2", "12:30", "#N/A", "(5)", " x",
	} {
		if got := AsText(text); got != "'"+text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
	for _, text := range []string{"", "order-17", "A-17", "market-1", "march", "may-1-refund", "true-up", "ma-1", "model=small", "é"} {
		if got := AsText(text); got != text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
}
