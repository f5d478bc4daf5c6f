package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testreport"
	"github.com/readback/readback/verifiers/git/snapshot"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies/content"
)

// value is the source's value.
type value struct {
	Tree       snapshot.Tree `json:"tree"`
	ExitStatus int           `json:"exit_status"`
	Summary    string        `json:"summary"`
	*Comparison
	*Results
	Output string `json:"output"`
	// Content is made of stdout.
	Content jsontext.Value `json:"content,omitzero"`
	stdout  []byte
}

// examine gives the value for a claim.
func (s *sitting) examine(ctx context.Context) (v value, err error) {
	var then []trial
	frozenTree := s.tree
	if s.opening != "" && s.report != "" {
		if then, err = s.openingTrials(ctx, false); err != nil {
			return v, err
		} else if !slices.ContainsFunc(then, func(t trial) bool { return t.cut == nil }) {
			return v, reading.Unresolvedf(readback.ReasonIncomplete, "it is not known which tests passed at opening: %v", then[0].cut)
		}
		store, err := s.store()
		if err == nil {
			frozenTree, err = store.Overlay(ctx, s.tree, s.opening, s.frozen.match)
		}
		if err != nil {
			return v, err
		}
	}
	trees, trials := slices.Compact([]snapshot.Tree{frozenTree, s.tree}), map[snapshot.Tree][]trial{}
	for _, tree := range trees {
		t, err := s.recall(ctx, tree, false)
		if err != nil {
			return v, err
		}
		trials[tree] = []trial{t}
	}
	// What speaks against the agent is tried again, and afresh, to tell it from chance.
	if v = s.judge(then, trials[frozenTree], trials[s.tree]); v.doubts() {
		expected, frozen := merge(then), merge(trials[frozenTree])
		missed := slices.ContainsFunc(expected.names, func(name string) bool {
			return !passes(frozen.of(name).Result) && frozen.of(name).Result != fail && expected.of(name).Result != skip
		})
		for _, tree := range trees {
			if trials[tree][0].failed() || missed && tree == frozenTree {
				t, err := s.try(ctx, tree, true)
				if err != nil {
					return v, err
				}
				trials[tree] = append(trials[tree], t)
			}
		}
		if missed {
			if then, err = s.openingTrials(ctx, true); err != nil {
				return v, err
			}
		}
		v = s.judge(then, trials[frozenTree], trials[s.tree])
	}
	return s.conclude(ctx, v, trials[s.tree])
}

// decode reads the output. That of a command which failed may be a part, so it is null unless it shows its own end.
func (v *value) decode(d *content.Decoder, meter *reading.Meter) error {
	if d.Format == "" {
		return nil
	}
	v.Content = jsontext.Value("null")
	if v.ExitStatus != 0 && !d.Format.ShowsItsEnd() {
		return nil
	}
	if len(v.stdout) > reading.MaxPageBytes && d.Format != content.AsBytes {
		return reading.Unresolvedf(readback.ReasonTooLarge, "the output is larger than %d MiB", reading.MaxPageBytes>>20)
	}
	decoded, err := d.Decode(v.stdout, "the output", meter)
	if err == nil {
		v.Content = jsontext.Value(decoded.JSON())
	} else if v.ExitStatus != 0 && meter.Reserve(len(v.stdout)) == nil {
		return nil
	}
	return err
}

func (v value) doubts() bool {
	if v.Comparison != nil {
		return v.blames() || len(v.ToReview) > 0
	}
	return v.Results != nil && len(v.Failed) > 0
}

func (s *sitting) judge(thenTrials, frozenTrials, nowTrials []trial) value {
	last := nowTrials[len(nowTrials)-1]
	v := value{Tree: s.tree, ExitStatus: last.exitStatus, Output: last.output, stdout: last.stdout}
	if s.report == "" {
		return v
	}
	var then outcome
	frozen, now := merge(frozenTrials), merge(nowTrials)
	if thenTrials != nil {
		then = merge(thenTrials)
	}
	if v.Results = list(then, frozen, now); thenTrials != nil {
		v.Comparison = compare(v.Results.Results, then, frozen, now)
	}
	return v
}

// conclude refuses a value that shows nothing, and looks once more at what is installed, which may have changed meanwhile.
func (s *sitting) conclude(ctx context.Context, v value, now []trial) (value, error) {
	if v.Results == nil {
		v.Summary = fmt.Sprintf("it exited with status %d, and its output ends: %s", v.ExitStatus, ending(v.Output))
		return v, nil
	}
	if v.Comparison == nil || !v.blames() {
		if !slices.ContainsFunc(now, func(t trial) bool { return t.cut == nil }) {
			return v, reading.Unresolvedf(readback.ReasonIncomplete, "%v", now[0].cut)
		} else if !merge(now).has(func(r testreport.Result) bool { return r != skip }) {
			return v, reading.Unresolvedf(readback.ReasonEmpty, "no test ran; the command's output ends: %s", ending(v.Output))
		}
	}
	if v.Comparison != nil {
		if err := s.reviewEdits(ctx, v, merge(now)); err != nil {
			return v, err
		}
		after, err := s.survey()
		if err != nil {
			return v, err
		}
		if after.changed != "" {
			v.review(strings.ToValidUTF8(after.changed, ""), "the tests use it, and it was installed or changed after the run opened")
		}
	}
	v.Summary = summarise(v.Results, v.Comparison)
	return v, nil
}
