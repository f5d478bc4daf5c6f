package browser

import (
	"maps"
	"slices"

	"github.com/readback/readback/verifiers/browser/webpage"
)

// maxScrolls bounds a list that scrolls without end and without new rows.
const maxScrolls = 10_000

// unfold brings all rows of a page into view, by scrolling and by `more`, and gives them with the last sight.
// It scrolls even if the contract does not ask it to: only then does a list show that it was not whole.
func (r *reader) unfold(s *sight) ([]row, *sight, error) {
	var seen stitch
	for range maxScrolls {
		had := len(seen.rows)
		if err := seen.add(s.List); err != nil {
			return nil, nil, err
		}
		if had == 0 || len(seen.rows) > had {
			if err := r.count(seen.rows[had:]); err != nil {
				return nil, nil, err
			}
		}
		more, err := control(s.Marks[markMore], r.spec.More)
		switch {
		case err != nil:
		case s.List.Below:
			s, err = r.scroll(s)
		case more >= 0:
			s, err = r.loadMore(s, more)
		default:
			return seen.rows, s, seen.checkGaps()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, incomplete("the list has not ended after %d scrolls", maxScrolls)
}

func (r *reader) count(rows []row) error {
	size := 0
	for _, row := range rows {
		for _, text := range row {
			if text != nil {
				size += len(*text)
			}
		}
	}
	if err := r.job.Meter.Reserve(size); err != nil {
		return err
	}
	return r.job.Meter.Page(size)
}

func (r *reader) scroll(from *sight) (*sight, error) {
	var moved bool
	if err := r.call(from.List.frame, "scroll", r.plan, &moved); err != nil {
		return nil, incomplete("the list cannot be scrolled: %s", firstLine(err))
	}
	s, err := r.settle(r.plan, nil)
	switch {
	case err != nil:
		return nil, err
	case sameRows(s.List.Rows, from.List.Rows):
		s.List.Below = s.List.Below && moved
	case !r.spec.Scroll:
		return nil, incomplete("the list shows other rows when it is scrolled; add scroll: true")
	default:
		r.proof.Grew(from.Around, len(from.List.Rows))
	}
	return s, nil
}

func (r *reader) loadMore(from *sight, nth int) (*sight, error) {
	r.proof.Grew(from.Around, len(from.List.Rows))
	if err := r.act(from.Marks[markMore][nth].frame, webpage.Step{Action: webpage.ActionClick, Target: *r.spec.More}, nth); err != nil {
		return nil, err
	}
	return r.settle(r.plan, func(s *sight) error {
		if more, _ := control(s.Marks[markMore], r.spec.More); more >= 0 && sameRows(s.List.Rows, from.List.Rows) && !s.List.Below {
			return incomplete("%s adds no rows, and is still there", r.spec.More)
		}
		return nil
	})
}

// stitch joins the views of a list that grows, or that draws only the rows in sight.
// It refuses to guess: two rows that read the same may be the very duplicate that a check is looking for.
type stitch struct {
	rows    []row
	last    *list
	top     int
	byPlace map[int]row
}

func (s *stitch) add(view *list) error {
	last := s.last
	s.last = view
	switch {
	case len(view.Places) > 0 && (len(s.rows) == 0 || s.byPlace != nil):
		return s.addByPlace(view)
	case len(s.rows) == 0:
		s.rows, s.top = view.Rows, view.Top
		return nil
	case view.Top == last.Top && sameRows(view.Rows, last.Rows):
		return nil
	case len(view.Rows) >= len(s.rows) && sameRows(view.Rows[:len(s.rows)], s.rows) && (view.Top == s.top || s.overlaps(view.Rows) == 1):
		s.rows = view.Rows
		return nil
	case s.overlaps(view.Rows) != 1:
		return incomplete("the rows in view cannot be joined to those before them; the list may have changed, or needs a field that tells its rows apart")
	}
	for shared := 1; ; shared++ {
		if s.endsWith(view.Rows[:shared]) {
			s.rows = append(slices.Clip(s.rows), view.Rows[shared:]...)
			return nil
		}
	}
}

func (s *stitch) endsWith(rows []row) bool { return sameRows(s.rows[len(s.rows)-len(rows):], rows) }

// overlaps counts the ways in which the start of rows can be the end of what is known.
func (s *stitch) overlaps(rows []row) (ways int) {
	for shared := 1; shared <= min(len(rows), len(s.rows)); shared++ {
		if s.endsWith(rows[:shared]) {
			ways++
		}
	}
	return ways
}

func (s *stitch) addByPlace(view *list) error {
	if s.byPlace == nil {
		s.byPlace = map[int]row{}
	}
	for i, place := range view.Places {
		if known, ok := s.byPlace[place]; ok && !known.equal(view.Rows[i]) {
			return incomplete("row %d changed while the list was read", place)
		}
		s.byPlace[place] = view.Rows[i]
	}
	s.rows = nil
	for _, place := range slices.Sorted(maps.Keys(s.byPlace)) {
		s.rows = append(s.rows, s.byPlace[place])
	}
	return nil
}

func (s *stitch) checkGaps() error {
	if places := slices.Sorted(maps.Keys(s.byPlace)); len(places) > 0 && places[len(places)-1]-places[0] >= len(places) {
		return incomplete("the rows are numbered %d to %d, but only %d were shown", places[0], places[len(places)-1], len(places))
	}
	return nil
}
