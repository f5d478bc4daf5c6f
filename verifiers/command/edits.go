package command

import (
	"context"
	"slices"

	"github.com/readback/readback/verifiers/git/snapshot"
)

// reviewEdits adds what passing tests cannot show: that they were weakened, never ran, or rest on files that a clone lacks.
func (s *sitting) reviewEdits(ctx context.Context, v value, now outcome) error {
	store, err := s.store()
	if err != nil {
		return err
	}
	changes, err := store.Diff(ctx, s.opening, s.tree)
	if err != nil {
		return err
	}
	changed := map[string]bool{}
	for _, c := range changes {
		changed[c.Path] = true
		onlyGrew := c.Status == snapshot.Added || c.Removed == 0 && !c.Binary && s.frozen.match(c.Path)
		if s.frozen.match(c.OldPath) && !onlyGrew {
			v.review(c.OldPath, "it is frozen, and what it held was changed or removed, so the tests may demand less of a later run")
		}
	}
	// Node passes a file that reported no test, under the file's name.
	for _, r := range v.Results.Results {
		if r.Result == pass && !passes(r.Then) && (now.of(r.Name).Group || changed[r.Name]) {
			v.review(r.Name, "no test was reported from this file, which may have exited before its tests ran")
			v.Passed = slices.DeleteFunc(v.Passed, func(name string) bool { return name == r.Name })
		}
	}
	for _, path := range s.newlyIgnored {
		v.review(path, "the tests ran with it, but git now ignores it, so a clone would lack it")
	}
	return nil
}
