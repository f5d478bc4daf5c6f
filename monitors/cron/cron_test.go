package cron

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/readback/readback/internal/testkit"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func TestSlotsAcrossClockChanges(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, utc string }{
		{"06:00 stays 06:00", "0 6 * * *", "Europe/London", "2027-03-27 06:00,2027-03-28 05:00,2027-03-29 05:00"},
		{"a skipped time runs once", "30 2 * * *", "America/New_York", "2027-03-13 07:30,2027-03-14 07:00,2027-03-15 06:30"},
		{"a repeated time runs once", "30 1 * * *", "America/New_York", "2027-11-06 05:30,2027-11-07 05:30,2027-11-08 06:30"},
		{"east of Greenwich too", "30 2 * * *", "Europe/Berlin", "2027-10-30 00:30,2027-10-31 00:30,2027-11-01 01:30"},
		{"inside the second pass", "30 1 * * *", "America/New_York", "2027-11-07 06:10,2027-11-08 06:30"},
		{"skipped times share one slot", "*/30 * * * *", "America/New_York", "2027-03-14 06:30,2027-03-14 07:00,2027-03-14 07:30"},
		{"a skipped midnight", "@daily", "America/Santiago", "2027-09-04 04:00,2027-09-05 04:00,2027-09-06 03:00"},
		{"half an hour's change", "15 2 * * *", "Australia/Lord_Howe", "2027-10-01 15:45,2027-10-02 15:30,2027-10-03 15:15"},
		{"the end of a leap year", "0 6 * * *", "Europe/London", "2040-12-30 06:00,2040-12-31 06:00,2041-01-01 06:00,2041-01-02 06:00"},
		{"leap days eight years apart", "0 0 29 2 *", "", "2096-02-29 00:00,2104-02-29 00:00"},
		{"7 is Sunday", "0 0 * * 7", "", "2027-01-01 00:00,2027-01-03 00:00,2027-01-10 00:00"},
		{"a range up to 7", "0 0 * * 2,6-7", "", "2027-01-01 00:00,2027-01-02 00:00,2027-01-03 00:00,2027-01-05 00:00,2027-01-09 00:00"},
		{"in steps", "0 0 * * 3-7/2", "", "2027-01-01 00:00,2027-01-03 00:00,2027-01-06 00:00,2027-01-08 00:00"},
		{"steps that miss it", "0 0 * * 4-7/2", "", "2027-01-01 00:00,2027-01-02 00:00,2027-01-07 00:00"},
		{"by name", "0 0 * * SAT-SUN", "", "2027-01-01 00:00,2027-01-02 00:00,2027-01-03 00:00,2027-01-09 00:00"},
		{"an interval", "@every 20m", "", "2027-01-01 00:05,2027-01-01 00:20,2027-01-01 00:40"},
	} {
		table, err := Parse(c.cron, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		times := strings.Split(c.utc, ",")
		for i, want := range times[1:] {
			if got := table.Next(at(t, times[i])); !got.Equal(at(t, want)) {
				t.Errorf("%s: after %s comes %s, want %s", c.name, times[i], got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"0 6 * *", "", "not a cron expression"},
		{"0 6 * * 8", "", "not a cron expression"},
		{"", "", "not a cron expression"},
		{"0 6 30 2 *", "", "never comes"},
		{"TZ=UTC", "", "belongs in timezone"},
		{"@every 10ms", "", "whole number of seconds"},
		{"0 6 * * *", "Local", "not a time zone"},
		{"0 6 * * *", "London", "not a time zone"},
	} {
		if _, err := Parse(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q in %q: %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestCountingAgreesWithWalking(t *testing.T) {
	starts := []time.Time{at(t, "2027-03-11 00:00"), at(t, "2027-09-02 00:00"), at(t, "2027-09-30 00:00"), at(t, "2027-11-04 00:00"), at(t, "2040-12-28 00:00")}
	rapid.Check(t, func(t *rapid.T) {
		table, err := Parse(
			rapid.SampledFrom([]string{"*/20 * * * *", "30 2 * * *", "0,30 1-3 * * *", "0 3,9 * * 0,1", "@daily", "@every 47m"}).Draw(t, "cron"),
			rapid.SampledFrom([]string{"UTC", "America/New_York", "America/Santiago", "Australia/Lord_Howe"}).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		minutes := rapid.Int64Range(0, 6*24*60)
		after := rapid.SampledFrom(starts).Draw(t, "start").Add(time.Duration(minutes.Draw(t, "offset")) * time.Minute)
		through := after.Add(time.Duration(minutes.Draw(t, "length")) * time.Minute)
		var want Span
		for slot := table.Next(after); !slot.After(through); slot = table.Next(slot) {
			want = Span{want.Count + 1, table.Next(after), slot}
		}
		if got := table.Between(after, through); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		if last, found := table.Nth(after, want.Count, through); want.Count > 0 && (!found || !last.Equal(want.Last)) {
			t.Fatalf("slot %d is %v, want %v", want.Count, last, want.Last)
		}
		if _, found := table.Nth(after, want.Count+1, through); found {
			t.Fatal("found a slot past the limit")
		}
	})
}
