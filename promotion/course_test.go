package promotion

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
)

func TestCourseRetracesTheTally(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terms := DefaultTerms(0.05)
		tally := terms.NewTally()
		evidence := func(c Counts) Evidence { return Evidence{Counts: c, Negatives: 300} }
		was := map[int]Counts{0: {}}
		var slips []Slip
		var failureAlarm int
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 9), 0, 60).Draw(t, "steps") {
			switch step {
			case 0:
				missed := rapid.SampledFrom([]int{1, 3, placedMisses + 7}).Draw(t, "missed")
				slips = append(slips, Slip{Ordinal: tally.Opened + 1, Missed: missed})
				tally.Miss(missed)
			case 1, 2, 3:
				slip := Slip{Ordinal: tally.Open(), Class: []Class{Unknown, Failed, Failed}[step-1]}
				slips = append(slips, slip)
				tally.Finish(slip.Ordinal, slip.Class)
			default:
				tally.Finish(tally.Open(), Clean)
			}
			c := tally.Counts()
			if was[c.Runs] = c; c.FailureAlarm && failureAlarm == 0 {
				failureAlarm = c.Runs
			}
		}
		c := tally.Counts()
		now := readback.Standing{
			Assessment: terms.Assess(evidence(c)), Alarms: readback.Alarms{Failure: c.FailureAlarm, Blind: c.BlindAlarm},
			Counts: readback.Counts{Runs: c.Runs, Failures: c.Failures, Unknown: c.Unknown},
		}
		dropped := 0
		if tally.Unplaced == 0 {
			dropped = rapid.IntRange(0, len(slips)).Draw(t, "dropped")
		}
		course := terms.Course(now, slips[dropped:], 30)
		if first, last := course.Points[0], course.Points[len(course.Points)-1]; last.Runs != c.Runs || (first.Runs == 0) != (dropped == 0) {
			t.Fatalf("with %d slips dropped, the course goes from %d to %d of %d runs", dropped, first.Runs, last.Runs, c.Runs)
		}
		for _, p := range course.Points {
			if then, seen := was[p.Runs]; seen {
				a := terms.Assess(evidence(then))
				if want := (Point{then.Runs, then.Failures, then.Unknown, a.Upper, a.UpperObserved, a.Lower}); p != want {
					t.Fatalf("got %+v, want %+v", p, want)
				}
			}
		}
		if dropped == 0 && (course.FailureAlarm != failureAlarm || (course.BlindAlarm > 0) != c.BlindAlarm) {
			t.Fatalf("alarms at %d and %d; want the first at %d, and the second %v", course.FailureAlarm, course.BlindAlarm, failureAlarm, c.BlindAlarm)
		}
	})
}
