package dashboards

import (
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/present/say"
)

// slipsListed is how many bad runs the history lists at each of its ends, and before each turn for the worse.
const slipsListed = 20

type momentKind string

const (
	momentRefuted  momentKind = "refuted"
	momentUnknown  momentKind = "unknown"
	momentAlarm    momentKind = "alarm"
	momentDecision momentKind = "decision"
	// momentGap stands for bad runs that are not listed.
	momentGap momentKind = "gap"
)

// A moment is something that happened after so many runs.
type moment struct {
	kind momentKind
	runs int
	text string
	at   time.Time
	// run is the run that it is about, if any.
	run readback.RunID
	// decision and leaf are those of a change of decision.
	decision readback.Decision
	leaf     uint64
}

func (m moment) href() string {
	switch {
	case m.kind == momentDecision:
		return signedURL(m.leaf)
	case m.run != "":
		return "/runs/" + string(m.run)
	}
	return "#history"
}

func (m moment) tone() ui.Tone {
	if m.kind == momentAlarm {
		return ui.Bad
	}
	return ui.DecisionTone(m.decision)
}

// name is written beside the moment's mark.
func (m moment) name() string {
	return map[momentKind]string{momentAlarm: "ALARM", momentDecision: m.decision.String()}[m.kind]
}

func (c *boundChart) slip(i int) moment {
	s := c.Slips[i]
	m := moment{kind: momentUnknown, runs: c.Places[i], text: "Counted as UNKNOWN", at: s.OpenedAt, run: s.Run}
	if s.Missed > 0 {
		m.text = say.Count(s.Missed, "slot") + " missed, counted as UNKNOWN"
	} else if s.CountsAs == readback.Refuted {
		m.kind, m.text = momentRefuted, "Counted as REFUTED"
	}
	return m
}

// slipsWithin counts the slips among so many runs.
func (c *boundChart) slipsWithin(runs int) int {
	n, _ := slices.BinarySearch(c.Places, runs+1)
	return n
}

// turns are the alarms and the changes of decision.
func (c *boundChart) turns() (turns []moment) {
	for _, alarm := range []struct {
		runs int
		text string
	}{
		{c.BlindAlarm, "Blind alarm: too many runs close together were not verified (refuted runs count here, as unknown ones do)"},
		{c.FailureAlarm, "Failure alarm: too many runs close together were refuted"},
	} {
		if n := c.slipsWithin(alarm.runs); alarm.runs > 0 && n > 0 {
			cause := c.slip(n - 1)
			turns = append(turns, moment{kind: momentAlarm, runs: alarm.runs, text: alarm.text, at: cause.at, run: cause.run})
		}
	}
	for _, d := range c.Decisions {
		runs := d.Runs
		if e := d.Evidence; e.Ahead.Bad > 0 { // it follows the bad runs that brought it about
			runs = min(c.to, e.Runs+e.Open+e.Ahead.Runs)
		}
		turns = append(turns, moment{
			kind: momentDecision, runs: runs, at: d.DecidedAt, decision: d.Decision, leaf: d.Leaf,
			text: fmt.Sprintf("From %s to %s, with the error rate between %s and %s as known then", d.Previous, d.Decision, say.Rate(d.Lower), say.Rate(d.Upper)),
		})
	}
	return turns
}

// moments has the newest first. However many bad runs follow a turn for the worse, those that led to it stay.
func (c *boundChart) moments() (moments []moment) {
	turns, listed := c.turns(), make([]bool, len(c.Slips))
	listUpTo := func(end int) {
		for i := max(0, end-slipsListed); i < min(end, len(listed)); i++ {
			listed[i] = true
		}
	}
	listUpTo(slipsListed)
	listUpTo(len(listed))
	for _, turn := range turns {
		if turn.decision != readback.Promote {
			listUpTo(c.slipsWithin(turn.runs))
		}
	}
	for i := 0; i < len(listed); {
		if listed[i] {
			moments, i = append(moments, c.slip(i)), i+1
			continue
		}
		n := slices.Index(listed[i:], true) // the newest is always listed
		moments = append(moments, moment{kind: momentGap, runs: c.Places[i], text: fmt.Sprintf(
			"%s from run %s to run %s, not listed here.", say.Count(n, "more bad run"), say.Number(c.Places[i]), say.Number(c.Places[i+n-1]))})
		i += n
	}
	moments = append(moments, turns...)
	slices.SortStableFunc(moments, func(a, b moment) int { return a.runs - b.runs })
	slices.Reverse(moments)
	return moments
}
