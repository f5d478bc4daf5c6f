package expr

import (
	"strings"
	"time"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// wallClock has no zone, so it equals no instant.
const wallClock = "2006-01-02T15:04:05.999999999"

var instantLayouts = []string{time.RFC3339Nano, wallClock + "Z0700", wallClock + "Z07", "2006-01-02T15:04Z07:00", wallClock, "2006-01-02T15:04"}

// instantOf gives an empty layout for text that is no ISO 8601 date and time.
func instantOf(text string) (at time.Time, layout string) {
	const date = len(time.DateOnly)
	if len(text) <= date || len(text) > len(time.RFC3339Nano) || text[4] != '-' || strings.IndexByte("Tt ", text[date]) < 0 {
		return at, ""
	}
	if text[date] != 'T' || strings.HasSuffix(text, "z") {
		text = text[:date] + "T" + strings.ToUpper(text[date+1:])
	}
	for _, layout := range instantLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, layout
		}
	}
	return at, ""
}

// momentForm is how much a text says about a time.
type momentForm string

const (
	formInstant momentForm = time.RFC3339Nano
	formClock   momentForm = wallClock
	formDay     momentForm = time.DateOnly
)

// moment is an ISO 8601 date or time. One that has no zone is held as if it were in UTC.
type moment struct {
	at   time.Time
	form momentForm
}

func momentOf(text string) (moment, bool) {
	if len(text) == len(time.DateOnly) && text[4] == '-' {
		at, err := time.Parse(time.DateOnly, text)
		return moment{at, formDay}, err == nil
	}
	switch at, layout := instantOf(text); {
	case layout == "":
		return moment{}, false
	case strings.Contains(layout, "Z"):
		return moment{at, formInstant}, true
	default:
		return moment{at, formClock}, true
	}
}

// clock is the time as it was written, without its offset.
func (t moment) clock() time.Time {
	_, offset := t.at.Zone()
	return t.at.UTC().Add(time.Duration(offset) * time.Second)
}

func (t moment) day() string { return t.at.Format(time.DateOnly) }

func unlikeMoments(a, b string) *Fault {
	return Errorf("%s and %s cannot be told apart, as only one has a zone or a time of day; read the other with time(text, layout, zone)",
		Shown{types.String(a)}, Shown{types.String(b)})
}

// widestOffset is how far a zone's clocks can be from UTC.
const widestOffset = 14 * time.Hour

// order is false if the answer hangs on a zone or a time of day that one of the two lacks.
func (t moment) order(other moment) (int, bool) {
	switch {
	case t.form == other.form:
		return t.at.Compare(other.at), true
	case t.form == formDay || other.form == formDay:
		return strings.Compare(t.day(), other.day()), t.day() != other.day()
	}
	return t.at.Compare(other.at), t.at.Sub(other.at).Abs() > widestOffset
}

// fromDay cuts a time to its date where it is held against the start of a day, as in created >= '2026-03-01'.
func fromDay(operator string, a, b ref.Val) (ref.Val, ref.Val) {
	if operator == operators.Greater || operator == operators.LessEquals {
		b, a = fromDay(operators.Less, b, a)
		return a, b
	}
	if KindOf(a) == KindText && KindOf(b) == KindText && Length(b) == len(time.DateOnly) {
		if t, ok := momentOf(TextOf(a)); ok {
			return types.String(t.day()), b
		}
	}
	return a, b
}
