// Package ui has the parts that the dashboard's pages share. Their styles, and
// the classes for plain tables, forms and buttons, are in static/shell.css.
package ui

import (
	"github.com/readback/readback"
)

// Tone is how news should be taken. Each has a shape as well as a colour, and is a class that sets --tone and --tone-soft.
type Tone string

// The tones.
const (
	Neutral Tone = "neutral"
	Good    Tone = "good"
	Bad     Tone = "bad"
	Warn    Tone = "warn"
	Info    Tone = "info"
)

var toneIcons = map[Tone]string{
	Neutral: "M4 8h8",
	Good:    "M3 8.5l3.5 3.5L13 4.5",
	Bad:     "M4 4l8 8M12 4l-8 8",
	Warn:    "M5.3 5.6a2.7 2.7 0 1 1 4.2 2.3C8.6 8.5 8 8.9 8 10M8 13h.01",
	Info:    "M8 7.5V13M8 3.5h.01",
}

// VerdictTone is a verdict's tone.
func VerdictTone(v readback.Verdict) Tone {
	return [...]Tone{readback.Unknown: Warn, readback.Verified: Good, readback.Refuted: Bad}[v]
}

// DecisionTone is a decision's tone.
func DecisionTone(d readback.Decision) Tone {
	return [...]Tone{readback.Hold: Neutral, readback.Promote: Good, readback.Demote: Bad}[d]
}

// ResultTone is the tone of a check's result.
func ResultTone(r readback.Result) Tone {
	return [...]Tone{readback.Undecided: Warn, readback.Pass: Good, readback.Fail: Bad}[r]
}
