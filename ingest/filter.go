package ingest

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

const (
	defaultLimit  = 50
	maxLimit      = 1000
	maxFilterText = 4096
	day           = 24 * time.Hour
)

var wholeDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Filter checks a search for runs. A misspelt value is refused, because "no runs" would read as an answer.
// Since and Until come back as RFC 3339 times, of which Until is the first that does not match.
func Filter(f rpc.RunFilter, now time.Time) (rpc.RunFilter, error) {
	if f.Limit = cmp.Or(f.Limit, defaultLimit); f.Limit < 0 || f.Limit > maxLimit {
		return f, invalid("limit must be from 1 to %d", readback.Ours(maxLimit))
	}
	if f.Verdict = strings.ToUpper(f.Verdict); f.Verdict != "" {
		if err := new(readback.Verdict).UnmarshalText([]byte(f.Verdict)); err != nil {
			return f, readback.Problemf(http.StatusUnprocessableEntity, "%v", err).Worded("verdict must be VERIFIED, REFUTED or UNKNOWN")
		}
	}
	states := []readback.State{readback.StateOpen, readback.StateVerifying, readback.StateFinished}
	if f.State != "" && !slices.Contains(states, f.State) {
		return f, invalid("state must be one of %q, not %.100q", readback.Ours(states), f.State)
	}
	if f.Reason != "" && say.Meaning(f.Reason) == "" {
		return f, invalid("%.100q is not a reason why a source is unresolved, such as auth or unreachable", f.Reason)
	}
	if f.ContractDigest != "" && !wholeDigest.MatchString(f.ContractDigest) {
		return f, invalid("contract_digest must be sha256: and 64 hex digits, not %.100q", f.ContractDigest)
	}
	if f.Registration < 0 || f.Registration > 0 && f.Family == "" {
		return f, invalid("registration must be the number of one of a family's, and needs family beside it")
	}
	versions, err := f.WholeVersions()
	if err != nil || versions == nil && f.Versions != "" {
		return f, invalid(`versions must be a run's versions as a JSON object, such as {"model":"m-2"}, not %.100q`, f.Versions)
	}
	if err := CheckVersions(versions); err != nil {
		return f, err
	}
	f.Find, f.Version = strings.TrimSpace(f.Find), strings.TrimSpace(f.Version)
	if n := max(len(f.Contract), len(f.Family), len(f.Key), len(f.Agent), len(f.Find), len(f.Version)); n > maxFilterText {
		return f, invalid("a filter is %d bytes long, and the limit is %d", n, readback.Ours(maxFilterText))
	}
	if name, value, named := strings.Cut(f.Version, "="); named {
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name == "" || value == "" {
			return f, invalid("version must be NAME=VALUE or a value alone, not %.100q", f.Version)
		}
		f.Version = name + "=" + value
	}
	return period(f, now)
}

func period(f rpc.RunFilter, now time.Time) (rpc.RunFilter, error) {
	var bounds [2]time.Time
	given := f
	for i, b := range []struct {
		name    string
		text    *string
		intoDay time.Duration
	}{{"since", &f.Since, 0}, {"until", &f.Until, day}} {
		if *b.text = strings.TrimSpace(*b.text); *b.text == "" {
			continue
		}
		at, ok := moment(*b.text, now, b.intoDay)
		if !ok || at.Year() < 1970 || at.Year() > 2200 {
			return f, invalid("%s must be an age such as 24h or 7d, a date such as 2026-03-01, or a time such as 2026-03-01T09:30:00Z, from 1970 to 2200; not %.100q", readback.Ours(b.name), *b.text)
		}
		bounds[i], *b.text = at, at.UTC().Format(time.RFC3339Nano)
	}
	if f.Until != "" && !bounds[0].Before(bounds[1]) {
		return f, invalid("since (%.100s) must be earlier than until (%.100s)", given.Since, given.Until)
	}
	return f, nil
}

// moment reads an age, a time or a date, which stands for so far into that day. With no zone it is in UTC.
func moment(text string, now time.Time, intoDay time.Duration) (time.Time, bool) {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(count, 10, 16)
		return now.UTC().AddDate(0, 0, -int(days)), err == nil
	}
	if age, err := time.ParseDuration(text); err == nil {
		return now.Add(-age), age >= 0
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date.Add(intoDay), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
