// Package cron works out when a monitor's slots are. It is pure.
//
// An expression names readings of a wall clock. Each becomes the first instant at which the zone's
// clocks show it or anything later, so a time that is skipped runs as the clocks jump, and a time
// that is repeated runs on its first pass.
package cron

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"
	_ "time/tzdata" // a host without zone files must find the same slots

	robfig "github.com/robfig/cron/v3"
)

const (
	day = 24 * time.Hour
	// The parser looks five years ahead, and leap days can be eight apart.
	lookAhead = 4
)

// Timetable is an expression in a time zone.
type Timetable struct {
	zone *time.Location
	// Either wall or every is set. wall works on wall-clock readings, written as UTC.
	wall  *robfig.SpecSchedule
	every time.Duration
}

// Parse reads five cron fields, a name such as @daily, or "@every 90s". An empty zone is UTC.
func Parse(expression, zone string) (*Timetable, error) {
	location, err := time.LoadLocation(zone)
	if err != nil || zone == "Local" {
		return nil, fmt.Errorf("%q is not a time zone; write a name such as Europe/London or UTC", zone)
	}
	if expression = strings.TrimSpace(expression); strings.Contains(expression, "TZ=") {
		return nil, errors.New("the time zone belongs in timezone, not in the cron expression")
	}
	parsed, err := robfig.ParseStandard(withSundayAsZero(expression))
	if err != nil {
		return nil, fmt.Errorf("%q is not a cron expression (minute, hour, day, month, weekday, as in \"0 6 * * *\"): %w", expression, err)
	}
	t := &Timetable{zone: location}
	switch s := parsed.(type) {
	case robfig.ConstantDelaySchedule:
		// The parser would quietly round it.
		if asked, _ := time.ParseDuration(strings.TrimPrefix(expression, "@every ")); asked != s.Delay {
			return nil, fmt.Errorf("%q must be a whole number of seconds, from 1s", expression)
		}
		t.every = s.Delay
	case *robfig.SpecSchedule:
		s.Location, t.wall = time.UTC, s
		if s.Next(time.Unix(0, 0)).IsZero() {
			return nil, fmt.Errorf("%q names a date that never comes", expression)
		}
	}
	return t, nil
}

// Next gives the first slot after an instant, in UTC.
func (t *Timetable) Next(after time.Time) time.Time {
	if t.wall == nil {
		return after.UTC().Truncate(t.every).Add(t.every)
	}
	for reading := t.reading(after); ; {
		next := t.wall.Next(reading)
		if next.IsZero() {
			reading = reading.AddDate(lookAhead, 0, 0)
			continue
		}
		if at := t.instant(next); at.After(after) {
			return at
		}
		reading = next
	}
}

func (t *Timetable) reading(at time.Time) time.Time {
	_, offset := at.In(t.zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// instant walks the zone's periods from before the reading, as time.Date does not say which pass it picks.
func (t *Timetable) instant(reading time.Time) time.Time {
	for from := reading.Add(-day).In(t.zone); ; {
		_, offset := from.Zone()
		_, end := from.ZoneBounds()
		switch at := reading.Add(-time.Duration(offset) * time.Second); {
		case at.Before(from):
			return from.UTC()
		// An end that is not ahead is no end: where a zone's rules are extrapolated, ZoneBounds closes a leap year a day early.
		case !end.After(from) || at.Before(end):
			return at
		}
		from = end
	}
}

// Span is a stretch of slots.
type Span struct {
	Count       int
	First, Last time.Time
}

// Between gives the slots after one instant and up to another. Its cost grows with the days, not the slots.
func (t *Timetable) Between(after, through time.Time) Span {
	s := Span{First: t.Next(after)}
	if s.First.After(through) {
		return Span{}
	}
	if t.wall == nil {
		s.Last = through.UTC().Truncate(t.every)
		s.Count = int(s.Last.Sub(s.First)/t.every) + 1
		return s
	}
	const minutesMask, hoursMask = 1<<60 - 1, 1<<24 - 1
	minutes, hours := t.wall.Minute&minutesMask, t.wall.Hour&hoursMask
	earliest := time.Duration(bits.TrailingZeros64(hours))*time.Hour + time.Duration(bits.TrailingZeros64(minutes))*time.Minute
	latest := time.Duration(bits.Len64(hours)-1)*time.Hour + time.Duration(bits.Len64(minutes)-1)*time.Minute
	for at := s.First; !at.After(through); at = t.Next(s.Last) {
		reading, last := t.reading(at), at.Add(latest-earliest)
		start, end := at.In(t.zone).ZoneBounds()
		if reading.Sub(reading.Truncate(day)) == earliest && !last.After(through) && start.Before(at) && (end.IsZero() || last.Before(end)) {
			s.Count, s.Last = s.Count+bits.OnesCount64(minutes)*bits.OnesCount64(hours), last
		} else {
			s.Count, s.Last = s.Count+1, at
		}
	}
	return s
}

// Nth gives the nth slot after an instant, counting from 1, unless it comes after the limit.
func (t *Timetable) Nth(after time.Time, n int, limit time.Time) (_ time.Time, found bool) {
	// It strides by days, and halves the stride that overshoots.
	for stride := day; n > 0; {
		first := t.Next(after)
		if first.After(limit) {
			return time.Time{}, false
		}
		if s := t.Between(after, first.Add(stride)); s.Count <= n {
			after, n = s.Last, n-s.Count
		} else {
			stride /= 2
		}
	}
	return after, !after.After(limit)
}
