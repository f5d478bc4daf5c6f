package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must resolve on a host that has no zone files.
)

var (
	zones    sync.Map
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*){0,2}$`)
)

// FindZone knows IANA names and offsets, but not the host's own zone: a verdict must not depend on where it was reached.
func FindZone(name string) (*time.Location, error) {
	known, _ := zones.Load(name)
	if zone, ok := known.(*time.Location); ok {
		return zone, nil
	}
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(name, seconds), nil
	}
	if zoneName.MatchString(name) && name != "Local" {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, errors.New("not a time zone; use a name such as Europe/Paris, or an offset such as +02:00")
}

// Why a text gives no time.
var (
	ErrLayout = errors.New("not a time in the layout")

	// fromGreenwich is a zone that is written as GMT, UTC-7 or GMT+5:30.
	fromGreenwich = regexp.MustCompile(`(?:GMT|UTC)(?:([-+−])([01]?\d)(?::?([0-5]\d))?\b)?`)
	// unnamed shows, after parsing, that a text named no zone.
	unnamed = time.FixedZone("", 0)
)

// ReadTime reads a time by a Go layout. zone, which may be nil, serves where the text gives no offset.
// Where Go would guess, it gives an error, which follows the words "the text is".
func ReadTime(text, layout string, zone *time.Location) (time.Time, error) {
	hasOffset := strings.Contains(layout, "-07") || strings.Contains(layout, "Z07")
	written := fromGreenwich.FindStringSubmatch(text)
	// Go drops any offset that it finds beside these two names, so it is shown only the bare one.
	plainText, plainLayout := strings.ReplaceAll(text, "UTC", "GMT"), strings.ReplaceAll(layout, "UTC", "GMT")
	if !hasOffset {
		plainText, plainLayout = fromGreenwich.ReplaceAllString(text, "GMT"), fromGreenwich.ReplaceAllString(layout, "GMT")
	}
	t, err := time.ParseInLocation(plainLayout, plainText, unnamed)
	at := func(hour int) string { return time.Date(2000, 1, 1, hour, 0, 0, 0, time.UTC).Format(layout) }
	name, _ := t.Zone()
	switch hasClock := at(3) != at(4); {
	case err != nil:
		return t, fmt.Errorf("%w %q", ErrLayout, Shorten(layout, MaxShown))
	case t.Year() == 0:
		return t, errors.New("read by a layout that has no year")
	case hasClock && at(3) == at(15):
		return t, errors.New("read by a layout that has a 12-hour clock but no PM; write the hour as 15")
	case hasOffset:
		return t.UTC(), nil
	case written != nil && (name == "" || name == "GMT"):
		return t.UTC().Add(-offsetOf(written[1], written[2], written[3])), nil
	case strings.HasSuffix(layout, "Z"), zone == nil && name == "" && !hasClock:
		return t.UTC(), nil
	case zone == nil:
		return t, errors.New("not a time with a known zone; state its zone")
	}
	return onClock(t.UTC(), name, zone)
}

func offsetOf(sign, hours, minutes string) time.Duration {
	h, _ := strconv.Atoi(hours)
	m, _ := strconv.Atoi(minutes)
	offset := time.Duration(h)*time.Hour + time.Duration(m)*time.Minute
	if sign != "+" {
		return -offset
	}
	return offset
}

// onClock finds the one instant at which a zone's clocks showed a time, under the abbreviation if one is given.
func onClock(clock time.Time, abbreviation string, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, days := range []int{-1, 0, 1} {
		_, offset := clock.AddDate(0, 0, days).In(zone).Zone()
		t := clock.Add(-time.Duration(offset) * time.Second)
		if name, actual := t.In(zone).Zone(); actual == offset && (abbreviation == "" || abbreviation == name) && !slices.ContainsFunc(found, t.Equal) {
			found = append(found, t)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return clock, fmt.Errorf("in an hour that came twice in %s, when the clocks went back", zone)
	case abbreviation != "":
		return clock, fmt.Errorf("in the zone %s, which %s did not use then", abbreviation, zone)
	}
	return clock, fmt.Errorf("in an hour that %s skipped, when the clocks went forward", zone)
}
