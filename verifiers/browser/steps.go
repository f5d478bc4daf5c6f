package browser

import (
	"errors"
	"slices"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback/verifiers/browser/webpage"
)

const markStep = "step"

// do waits for a step's target, and acts on it. It notes the rows that were in view, as the step may hide some.
func (t *Tab) do(step webpage.Step, rows *webpage.Target) error {
	s, err := t.settle(plan{Rows: rows, Marks: map[string]webpage.Field{markStep: {Target: step.Target}}}, func(s *sight) error {
		switch found := len(s.Marks[markStep]); {
		case found == 0 && s.Password:
			return t.watch.signedOut("the page shows a sign-in form")
		case found == 0:
			return incomplete("nothing matches %s, the target of %s", step.Target, step.Action)
		case found > 1 && step.Action != webpage.ActionWait:
			return incomplete("%s, the target of %s, is ambiguous: it matches %d elements", step.Target, step.Action, found)
		}
		return nil
	})
	if err != nil || step.Action == webpage.ActionWait {
		return err
	}
	return t.act(s.Marks[markStep][0].frame, step, 0)
}

// act does a step on the target's nth match.
func (t *Tab) act(frame playwright.Frame, step webpage.Step, nth int) error {
	t.watch.acted.Store(true)
	return t.paced(func() error {
		var target map[string]any
		if err := recast(step.Target, &target); err != nil {
			return err
		}
		handle, err := frame.EvaluateHandle("([target, nth]) => __readback.find(target)[nth]", []any{target, nth})
		if err == nil {
			err = t.perform(handle.AsElement(), step)
			_ = handle.Dispose() // It fails if the step left the page.
		}
		if err != nil {
			return incomplete("cannot %s %s: %s", step.Action, step.Target, firstLine(err))
		}
		return nil
	})
}

//nolint:staticcheck // Playwright prefers its locators, but these elements were found by the rules that a fetched document shares.
func (t *Tab) perform(element playwright.ElementHandle, step webpage.Step) (err error) {
	switch {
	case element == nil:
		return errors.New("it has gone")
	case step.Action == webpage.ActionClick:
		return element.Click(playwright.ElementHandleClickOptions{Timeout: t.millis()})
	case step.Action == webpage.ActionFill:
		return element.Fill(step.Value, playwright.ElementHandleFillOptions{Timeout: t.millis()})
	case step.Action == webpage.ActionPress:
		return element.Press(step.Value, playwright.ElementHandlePressOptions{Timeout: t.millis()})
	case step.Action == webpage.ActionSelect:
		_, err = element.SelectOption(playwright.SelectOptionValues{ValuesOrLabels: &[]string{step.Value}}, playwright.ElementHandleSelectOptionOptions{Timeout: t.millis()})
	default:
		_, err = element.Evaluate("element => __readback.submit(element)")
	}
	return err
}

// control finds the match of next or more that can be used, or -1 at the end of the list.
// A pager that is repeated above and below a list is no ambiguity, if its links agree.
func control(marks []mark, target *webpage.Target) (int, error) {
	first := slices.IndexFunc(marks, func(m mark) bool { return !m.Disabled })
	if first >= 0 && len(marks) > 1 && slices.ContainsFunc(marks, func(m mark) bool { return m.Disabled || m.Link == "" || m.Link != marks[0].Link }) {
		return 0, incomplete("%s is ambiguous: it matches %d controls", target, len(marks))
	}
	return first, nil
}
