package browser

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

const (
	// patience is how long a page that has nothing left to do may go without showing what is awaited.
	patience = 5 * time.Second
	// lookAgain spaces the looks at a page that is not ready.
	lookAgain = 20 * time.Millisecond
)

// plan is what to look at in a page.
type plan struct {
	Items  *webpage.Target `json:"items"`
	Fields []webpage.Field `json:"fields"`
	// Marks are targets outside the rows, by a name of the caller's choosing.
	Marks map[string]webpage.Field `json:"marks"`
	// Scrolls asks for the rows in the order in which they are shown, with their places.
	Scrolls bool `json:"scrolls"`
	// Rows names the rows for a look that does not read them.
	Rows *webpage.Target `json:"rows"`
	// Around asks for the surroundings, and Hurries lets the page's clock be run forward.
	Around  bool `json:"around"`
	Hurries bool `json:"hurries"`
}

// sight is what a look found.
type sight struct {
	// Working says what the page still has to do, and Busy which marker it shows.
	Working string `json:"working"`
	Busy    string `json:"busy"`
	// Problem is a fault in the plan's targets; Failure is data that the page could not use.
	Problem  string   `json:"problem"`
	Failure  string   `json:"failure"`
	Password bool     `json:"password"`
	Blocked  []string `json:"blocked"`
	Sockets  []string `json:"sockets"`
	Replies  []reply  `json:"replies"`

	Marks map[string][]mark `json:"marks"`
	// Around holds the surroundings in the top frame and in that of the rows.
	Around []webpage.Surroundings `json:"around"`
	List   *list                  `json:"list"`
	// Timed says that a frame has timers left, and timed holds those that bear on the list.
	Timed bool `json:"timed"`
	timed []playwright.Frame
}

type mark struct {
	Text     *string `json:"text"`
	Disabled bool    `json:"disabled"`
	Link     string  `json:"link"`
	frame    playwright.Frame
}

type list struct {
	Rows []row `json:"rows"`
	// Places holds each row's aria-rowindex or aria-posinset, if all have one.
	Places []int `json:"places"`
	// Top is how far down its scrolling box the first row is.
	Top int `json:"top"`
	// Stated is the number of rows that ARIA attributes give, or -1 for "more than are shown".
	Stated *int `json:"stated"`
	// Below says that there is more to scroll to.
	Below bool `json:"below"`
	// Hidden counts the rows that were never shown in the Document, which is known by when it began.
	Hidden   int     `json:"hidden"`
	Document float64 `json:"document"`
	// Framed says that the document came by a protocol that marks the end of a reply.
	Framed bool `json:"framed"`
	// Encoding is the one that it was read in, and Declared says that it names one.
	Encoding string `json:"encoding"`
	Declared bool   `json:"declared"`
	frame    playwright.Frame
}

type row []*string

func (r row) equal(other row) bool {
	return slices.EqualFunc(r, other, func(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b })
}

func sameRows(a, b []row) bool { return slices.EqualFunc(a, b, row.equal) }

// settle looks at the page until no request is in flight, no script has work to do, no busy marker shows
// and ready, if given, has no objection. It gives up on a marker or an objection once nothing is left to wait for.
func (t *Tab) settle(p plan, ready func(*sight) error) (*sight, error) {
	t.progress()
	began, idleSince := time.Now(), time.Time{}
	for {
		before := t.watch.traffic()
		if errors.Is(before.failure, errStream) {
			return nil, errStream
		} else if before.again {
			return nil, errAskAgain
		}
		// A page that tries again after a failure must leave the site its time.
		p.Hurries = before.failure == nil
		objection, working := incomplete("%s", before.awaited), true
		if before.awaited == "" {
			s, err := t.look(p)
			after := t.watch.traffic()
			switch {
			case reasonOf(err) != "" || t.crashed.Load() || t.Page.IsClosed():
				return nil, cmp.Or(err, errCrashed)
			case err != nil:
				objection, working = cmp.Or(after.failure, incomplete("the page cannot be read: %s", firstLine(err))), after.failure == nil
			case s.Working != "" || after.events != before.events:
				objection = cmp.Or(after.failure, incomplete("the page is not at rest: %s", cmp.Or(s.Working, "it keeps making requests")))
				working = !after.stalled
			default:
				if err := t.fault(s, after); err != nil {
					return nil, err
				}
				if objection, working = s.objection(ready), false; objection == nil {
					return s, nil
				}
			}
		}
		if working || idleSince.IsZero() {
			idleSince = time.Now()
		}
		if time.Since(began) > t.timeout || time.Since(idleSince) > min(patience, t.timeout) {
			return nil, cmp.Or(before.failure, objection)
		}
		select {
		case <-t.watch.changed:
		case <-time.After(lookAgain):
		case <-t.ctx.Done():
			return nil, context.Cause(t.ctx)
		}
	}
}

func (s *sight) objection(ready func(*sight) error) error {
	switch {
	case s.Busy != "":
		return incomplete("the page still shows that it is loading: %s", s.Busy)
	case len(s.Marks[markBusy]) > 0:
		return incomplete("the page still shows its busy marker")
	case s.Problem != "":
		return incomplete("%s", s.Problem)
	case ready != nil:
		return ready(s)
	}
	return nil
}

// fault finds what no waiting would mend in a page that is at rest.
func (t *Tab) fault(s *sight, seen traffic) error {
	hasRows := s.List != nil && len(s.List.Rows) > 0
	switch address := t.Page.URL(); {
	case t.watch.isSignIn(address):
		return t.watch.signedOut("the site sends Readback to sign in at " + withoutQuery(address))
	// Rows beside a sign-in form may be just the ones that anybody can see.
	case s.Password && (t.watch.confines.Login != "" || s.List != nil && !hasRows):
		return t.watch.signedOut("the page shows a sign-in form")
	case seen.failure != nil:
		return seen.failure
	case seen.staleDocument != nil:
		return seen.staleDocument
	case s.Failure != "":
		return reading.Unresolvedf(readback.ReasonWrongType, "%s", s.Failure)
	}
	return nil
}

// look takes one look into every frame. A mark without a frame of its own is looked for both at the top and beside the rows.
func (t *Tab) look(p plan) (*sight, error) {
	whole, top := &sight{Marks: map[string][]mark{}}, t.Page.MainFrame()
	frames := t.Page.Frames()
	plans := map[playwright.Frame]*plan{}
	for _, frame := range frames {
		plans[frame] = &plan{Marks: map[string]webpage.Field{}, Rows: p.Rows, Hurries: p.Hurries}
	}
	find := func(target webpage.Target) (playwright.Frame, *plan) {
		frame, problem := t.frameOf(target)
		if whole.Problem = cmp.Or(whole.Problem, problem); plans[frame] == nil {
			whole.Problem = cmp.Or(whole.Problem, "a frame is still loading")
			return nil, &plan{Marks: map[string]webpage.Field{}}
		}
		return frame, plans[frame]
	}
	listFrame, listPlan := top, plans[top]
	if p.Items != nil {
		listFrame, listPlan = find(*p.Items)
		listPlan.Items, listPlan.Fields, listPlan.Scrolls = p.Items, p.Fields, p.Scrolls
		listPlan.Around, plans[top].Around = true, true
	}
	for name, field := range p.Marks {
		_, own := find(field.Target)
		if own.Marks[name] = field; len(field.Target.Frame) == 0 {
			listPlan.Marks[name] = field
		}
	}
	for _, frame := range frames {
		var s sight
		if err := t.call(frame, "look", plans[frame], &s); err != nil {
			// A frame that runs no scripts cannot answer, and cannot add rows to another.
			if frame != top && plans[frame].Items == nil && len(plans[frame].Marks) == 0 {
				continue
			}
			return nil, err
		}
		t.record(&s)
		whole.add(&s, frame, frame == top || frame == listFrame)
	}
	if p.Items != nil && whole.List == nil {
		whole.Problem = cmp.Or(whole.Problem, "the frame with the rows has not loaded")
	}
	return whole, nil
}

func (s *sight) add(part *sight, frame playwright.Frame, bearsOnList bool) {
	s.Working, s.Problem, s.Failure = cmp.Or(s.Working, part.Working), cmp.Or(s.Problem, part.Problem), cmp.Or(s.Failure, part.Failure)
	s.Password = s.Password || part.Password
	if bearsOnList {
		s.Busy, s.Around = cmp.Or(s.Busy, part.Busy), append(s.Around, part.Around...)
		if part.Timed {
			s.timed = append(s.timed, frame)
		}
	}
	if part.List != nil {
		s.List, part.List.frame = part.List, frame
	}
	for name, marks := range part.Marks {
		for _, m := range marks {
			m.frame = frame
			s.Marks[name] = append(s.Marks[name], m)
		}
	}
}

// record notes what a frame's own scripts kept it from doing, and the data that it was given.
func (t *Tab) record(s *sight) {
	for _, what := range s.Blocked {
		t.watch.job.Meter.Block(withoutQuery(what))
	}
	for _, r := range s.Replies {
		t.watch.heard(r)
	}
	for _, address := range s.Sockets {
		t.watch.refuseSocket(address)
	}
}

// frameOf finds the frame that a target is in, or says why it cannot.
func (t *Tab) frameOf(target webpage.Target) (playwright.Frame, string) {
	frame := t.Page.MainFrame()
	for _, selector := range target.Frame {
		elements, err := frame.QuerySelectorAll("css=" + selector) //nolint:staticcheck // A locator cannot give the Frame.
		var inner playwright.Frame
		if err == nil && len(elements) == 1 {
			inner, err = elements[0].ContentFrame()
		}
		for _, element := range elements {
			_ = element.Dispose() // It fails if the element has gone already.
		}
		if err != nil || inner == nil {
			return nil, "the frame " + selector + " does not match exactly one frame"
		}
		frame = inner
	}
	return frame, ""
}
