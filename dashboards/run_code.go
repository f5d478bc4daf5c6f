package dashboards

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/present/code"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/verifiers/git"
)

// openFiles is how many files of a diff are shown unfolded.
const openFiles = 12

// work gives the diff and the tests behind the view's newest receipt.
func (d *Dashboard) work(ctx context.Context, by readback.Token, v *runView) code.Work {
	if !v.Content {
		return code.Work{}
	}
	id, which := string(v.ID), service.Reading{Receipt: len(v.Receipts)}
	return code.WorkOf(v.Sources, func(source, attachment string) (data []byte, err error) {
		if attachment == "" {
			data, err = service.GetEvidence.Call(ctx, d.service, by, service.EvidenceInput{ID: id, Source: source, Reading: which})
		} else {
			var a readback.Attachment
			a, err = service.GetAttachment.Call(ctx, d.service, by, service.AttachmentInput{ID: id, Source: source, Name: attachment, Reading: which})
			data = a.Data
		}
		if err != nil {
			return nil, errors.New(d.partProblem(err))
		}
		return data, nil
	}, code.Limits{Files: 300, Lines: 3000, Tests: 200})
}

func (v *runView) diffLink(source string) string {
	return (&shownEvidence{Evidence: readback.Evidence{Name: source}, run: v.ID, receipt: len(v.Receipts)}).link(git.DiffName)
}

// compared lists the readings to show side by side. A diff says more than two ids of trees would.
func (v *runView) compared() []sourceReading {
	return slices.DeleteFunc(slices.Clone(v.Readings), func(r sourceReading) bool {
		return r.Before == nil || slices.ContainsFunc(v.Work.Diffs, func(d code.Diff) bool { return d.Source == r.Before.Name })
	})
}

// summaryOf stands in for the value of a source that has a card of its own.
func (v *runView) summaryOf(e *shownEvidence) string {
	for _, d := range v.Work.Diffs {
		if d.Source == e.Name && !e.AtOpening {
			return d.Summary
		}
	}
	for _, s := range v.Work.Suites {
		if s.Source == e.Name && !e.AtOpening {
			return s.Summary
		}
	}
	return ""
}

func workAnchor(source string) string { return "source-" + source }

func testTone(result string) ui.Tone {
	switch result {
	case "pass":
		return ui.Good
	case "fail":
		return ui.Bad
	}
	return ui.Warn
}

func testColumns(s code.Suite) []string {
	if s.Frozen {
		return []string{"Test", "At opening", "As first written", "Now"}
	}
	return []string{"Test", "At opening", "Now"}
}

func isContext(line string) bool { return strings.HasPrefix(line, " ") }
