package ingest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
)

func TestFilterReadsTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string][2]string{
		"90m":                       {"2026-03-10T10:30:00Z", "2026-03-10T10:30:00Z"},
		" 7d ":                      {"2026-03-03T12:00:00Z", "2026-03-03T12:00:00Z"},
		"2026-03-01":                {"2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z"},
		"2026-03-01 09:30":          {"2026-03-01T09:30:00Z", "2026-03-01T09:30:00Z"},
		"2026-03-01T09:30:00+02:00": {"2026-03-01T07:30:00Z", "2026-03-01T07:30:00Z"},
	} {
		since, sinceErr := ingest.Filter(rpc.RunFilter{Since: text}, now)
		until, untilErr := ingest.Filter(rpc.RunFilter{Until: text}, now)
		if got := [2]string{since.Since, until.Until}; got != want || sinceErr != nil || untilErr != nil {
			t.Errorf("%q: got %v, %v, %v; want %v", text, got, sinceErr, untilErr, want)
		}
	}
	for filter, want := range map[rpc.RunFilter]string{
		{Since: "03/01/2026"}: "since must be", {Until: "-1h"}: "until must be", {Since: "0001-01-01"}: "since must be",
		{Since: "2027-01-02", Until: "2027-01-01"}: "since (2027-01-02) must be earlier than until (2027-01-01)",
		{Since: "1h", Until: "2h"}:                 "earlier than", {Version: "model="}: "NAME=VALUE", {Find: strings.Repeat("k", 5000)}: "limit is",
	} {
		if _, err := ingest.Filter(filter, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80v: got %v, want %q", filter, err, want)
		}
	}
}
