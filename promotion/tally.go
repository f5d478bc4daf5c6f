package promotion

import (
	"slices"
	"sort"
)

// Tally follows a registration's counted runs, which may finish in any order.
//
// Its size depends on what happened since the oldest open run, not on history. Its methods
// never write into a slice, so a plain copy is a snapshot. The fields are exported to be stored.
type Tally struct {
	Budget float64 `json:"budget"`
	// SeesAhead lets the failure alarm take in the runs that finished ahead of an open one.
	SeesAhead bool `json:"sees_ahead,omitzero"`
	Opened    int  `json:"opened"`
	// Unplaced are the missed slots that have no ordinal. They count in the bounds at once, and not in the alarm.
	Unplaced int `json:"unplaced,omitzero"`
	// Waiting are the unfinished runs, as ascending ranges of first and last ordinal.
	Waiting [][2]int `json:"waiting,omitempty"`
	// Failures has the failed runs, and Bad has those and the unknown ones.
	Failures alarm `json:"failures,omitzero"`
	Bad      alarm `json:"bad,omitzero"`
}

// NewTally starts from no runs.
func (t Terms) NewTally() Tally { return Tally{Budget: t.Budget, SeesAhead: !t.unweighted()} }

// Open adds a run and returns its ordinal, from 1.
func (t *Tally) Open() int {
	t.Opened++
	kept, last := t.Waiting, [2]int{t.Opened, t.Opened}
	if n := len(kept); n > 0 && kept[n-1][1] == t.Opened-1 {
		kept, last[0] = kept[:n-1], kept[n-1][0]
	}
	t.Waiting = append(slices.Clip(kept), last)
	return t.Opened
}

// Finish records a run's first receipt. It does nothing for a run that is not waiting.
func (t *Tally) Finish(ordinal int, class Class) {
	i, waiting := t.find(ordinal)
	if !waiting {
		return
	}
	var rest [][2]int
	for _, part := range [][2]int{{t.Waiting[i][0], ordinal - 1}, {ordinal + 1, t.Waiting[i][1]}} {
		if part[0] <= part[1] {
			rest = append(rest, part)
		}
	}
	t.Waiting = slices.Concat(t.Waiting[:i], rest, t.Waiting[i+1:])
	t.Worsen(ordinal, Clean, class)
}

// Convict notes that a waiting run can only fail. Until it finishes, that can withhold PROMOTE and no more.
func (t *Tally) Convict(ordinal int) {
	if _, waiting := t.find(ordinal); waiting {
		t.Bad.add(ordinal)
	}
}

// Worsen moves a finished run from the class that it is counted in to another, if that is worse.
// It returns the class that now counts, which the caller keeps for the next call.
func (t *Tally) Worsen(ordinal int, from, to Class) Class {
	if _, waiting := t.find(ordinal); waiting || ordinal < 1 || ordinal > t.Opened {
		return from
	}
	now := from
	if from == Clean && to != Clean {
		t.Bad.add(ordinal)
		now = to
	}
	if from != Failed && to == Failed {
		t.Failures.add(ordinal)
		now = to
	}
	t.forget()
	return now
}

// Fail makes a run a failure, however it has ended or will end, and reports whether that is news.
// A run that is older than those [Remembered] is taken to have been clean, which can only overcount.
func (t *Tally) Fail(ordinal int) bool {
	if ordinal < 1 || ordinal > t.Opened || t.Failures.has(ordinal) {
		return false
	}
	t.Bad.add(ordinal)
	t.Failures.add(ordinal)
	t.forget()
	return true
}

func (t *Tally) forget() {
	t.Bad.forget(t.prefix(), t.Budget)
	t.Failures.forget(t.prefix(), t.Budget)
}

// Next is the ordinal of the oldest open run, or else of the next to open.
func (t *Tally) Next() int { return t.prefix() + 1 }

// IsOpen reports whether a run has been opened and has not finished.
func (t *Tally) IsOpen(ordinal int) bool {
	_, waiting := t.find(ordinal)
	return waiting
}

func (t *Tally) find(ordinal int) (index int, waiting bool) {
	i := sort.Search(len(t.Waiting), func(i int) bool { return t.Waiting[i][1] >= ordinal })
	return i, i < len(t.Waiting) && t.Waiting[i][0] <= ordinal
}

func (t *Tally) prefix() int {
	if len(t.Waiting) > 0 {
		return t.Waiting[0][0] - 1
	}
	return t.Opened
}

// Counts describe the longest stretch of runs, from the first, that have all finished.
type Counts struct {
	// Runs include Failures and Unknown.
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
	Unknown  int `json:"unknown"`
	// FailureAlarm and BlindAlarm never clear.
	FailureAlarm bool `json:"failure_alarm"`
	BlindAlarm   bool `json:"blind_alarm"`
	// Open runs have not finished.
	Open  int   `json:"open"`
	Ahead Ahead `json:"ahead,omitzero"`
}

// Ahead are the runs that finished while an earlier one is open. They can withhold PROMOTE or fire an alarm, and never earn anything.
type Ahead struct {
	Runs int `json:"runs"`
	Bad  int `json:"bad"`
	// Convicted are the open runs that can only fail. They are in Bad, and not in Runs.
	Convicted int `json:"convicted,omitzero"`
	// Alarm says that the blind alarm will have fired, however the open runs end.
	Alarm bool `json:"alarm"`
}

// WithConvicted adds the convictions that a decision states to counts made from receipts, which show no effect of an open run.
// They may be taken on trust, as they can only withhold PROMOTE.
func (c Counts) WithConvicted(stated Ahead) Counts {
	if n := stated.Convicted; n > c.Ahead.Convicted && n <= c.Open {
		c.Ahead.Convicted, c.Ahead.Bad, c.Ahead.Alarm = n, c.Ahead.Bad+n-c.Ahead.Convicted, c.Ahead.Alarm || stated.Alarm
	}
	return c
}

// Counts reads the tally.
func (t *Tally) Counts() Counts {
	prefix, open := t.prefix(), 0
	for _, part := range t.Waiting {
		open += part[1] - part[0] + 1
	}
	failures, knownFailures := t.Failures.read(prefix, t.Budget)
	bad, known := t.Bad.read(prefix, t.Budget)
	finished := t.finishedAhead(&t.Bad)
	// Fail may have counted an old run twice.
	failed, spoilt := min(failures.Count, prefix), min(bad.Count, prefix)
	return Counts{
		Runs: prefix + t.Unplaced, Failures: failed, Unknown: max(0, spoilt-failed) + t.Unplaced,
		// The open runs are taken as clean, so however they end, the alarm stays fired.
		FailureAlarm: failures.Fired || t.SeesAhead && knownFailures.Fired, BlindAlarm: bad.Fired, Open: open,
		Ahead: Ahead{Runs: t.Opened - prefix - open, Bad: known.Count - bad.Count, Convicted: known.Count - bad.Count - finished, Alarm: known.Fired && !bad.Fired},
	}
}

// finishedAhead counts an alarm's runs that have finished, and lie behind an open one.
func (t *Tally) finishedAhead(a *alarm) (n int) {
	for _, ordinal := range a.Recent[a.within(t.prefix()):] {
		if !t.IsOpen(ordinal) {
			n++
		}
	}
	return n
}
