package contract

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/monitors"
)

const maxWatchedFields = 100

type watchSpec struct {
	Source string   `json:"source" required:"true" about:"A source that has a key."`
	Fields []string `json:"fields,omitempty" about:"The fields of an item that matter. A dot reaches into a map."`
	On     []string `json:"on,omitempty" about:"Which of added, removed and changed count. Default: all three."`
}

type watch struct {
	monitors.Watch
	source *Source
	// definition is all that decides which rows the source has, apart from the values of params.
	definition []byte
}

var changeKinds = []string{"added", "removed", "changed"}

// IsMonitor reports whether the contract watches any source.
func (c *Contract) IsMonitor() bool { return len(c.watches) > 0 }

// Watched names the sources that the contract watches.
func (c *Contract) Watched() (names []string) {
	for _, w := range c.watches {
		names = append(names, w.Source)
	}
	return names
}

func (c *Contract) watchOf(source string) *watch {
	if i := slices.IndexFunc(c.watches, func(w *watch) bool { return w.Source == source }); i >= 0 {
		return c.watches[i]
	}
	return nil
}

func (c *Contract) compileWatches(spec *contractSpec, list Place) error {
	for i, written := range spec.Watch {
		w, err := c.compileWatch(written, list.At(i+1))
		if err != nil {
			return err
		}
		for _, s := range w.source.withNeeds() {
			// An agent that chose what is read could choose the baseline.
			if k := slices.IndexFunc(s.Ladder, func(rung *Source) bool { return rung.claimUse != nil }); k >= 0 {
				p := s.Ladder[k].claimUse
				return p.Errorf("%s reads claim, but %s is watched, so what it reads cannot depend on a claim", p, w.Source)
			}
			if w.definition, err = appendDefinition(w.definition, spec.Sources[s.Name]); err != nil {
				return err
			}
		}
		c.watches = append(c.watches, w)
	}
	return nil
}

func (c *Contract) compileWatch(spec watchSpec, p Place) (*watch, error) {
	var names []string
	for _, s := range c.sources {
		names = append(names, s.Name)
	}
	ignores := func(kind string) bool { return len(spec.On) > 0 && !slices.Contains(spec.On, kind) }
	for _, kind := range spec.On {
		if !slices.Contains(changeKinds, kind) {
			return nil, p.At("on").Errorf("%s has %q; give a list of added, removed and changed", p.At("on"), expr.Shorten(kind, expr.MaxShown))
		}
	}
	at := slices.Index(names, spec.Source)
	switch {
	case spec.Source == "":
		return nil, p.Errorf("this watch names no source")
	case at < 0:
		return nil, p.At("source").Errorf("watch names the source %q%s", expr.Shorten(spec.Source, expr.MaxShown), expr.Suggest(spec.Source, names))
	case c.watchOf(spec.Source) != nil:
		return nil, p.Errorf("%s is watched twice; name all its fields in one watch", spec.Source)
	case c.sources[at].key == nil:
		return nil, p.Errorf("%s is watched, so that source needs a key, such as `key: item.id`", spec.Source)
	case len(spec.Fields) == 0 && !ignores("changed"):
		return nil, p.Errorf("the watch of %s has no fields; name those that matter, or write `on: [added, removed]`", spec.Source)
	case len(spec.Fields) > maxWatchedFields:
		return nil, p.At("fields").Errorf("the watch of %s has more than %d fields", spec.Source, maxWatchedFields)
	}
	for i, field := range spec.Fields {
		if field == "" || len(field) > maxName || strings.Contains(field, ",") || slices.Contains(spec.Fields[:i], field) {
			return nil, p.At("fields").Errorf("cannot watch the field %q; give a list that names each field once, as in [name, due_at]", expr.Shorten(field, expr.MaxShown))
		}
	}
	return &watch{source: c.sources[at], Watch: monitors.Watch{
		Source: spec.Source, Key: c.sources[at].rowKey(), Fields: spec.Fields,
		IgnoreAdded: ignores("added"), IgnoreRemoved: ignores("removed"), IgnoreChanged: ignores("changed"),
	}}, nil
}

// withNeeds gives the source and all that it needs, however indirectly.
func (s *Source) withNeeds() []*Source {
	all := []*Source{s}
	for i := 0; i < len(all); i++ {
		for _, need := range all[i].allNeeds() {
			if needed := s.contract.sources[need]; !slices.Contains(all, needed) {
				all = append(all, needed)
			}
		}
	}
	return all
}

// appendDefinition leaves out what decides only whether a read counts, and how fast it goes.
func appendDefinition(b []byte, spec sourceSpec) ([]byte, error) {
	spec.Rate, spec.Require, spec.AllowEmpty, spec.Unpaged, spec.MaxAge = "", nil, false, nil, 0
	encoded, err := wire.Marshal(spec)
	if err != nil {
		return nil, err
	}
	canonical, err := expr.CanonicalObject(encoded)
	return append(b, canonical...), err
}

// wholeParams finds a use of params that names none of them.
var wholeParams = regexp.MustCompile(`\bparams[^.]`)

// Continues reports whether a watched source, read with params, can be compared with its reading under
// an earlier version of the contract. The earlier params are nil if they are no longer known.
func (c *Contract) Continues(earlier *Contract, source string, params, earlierParams json.RawMessage) bool {
	now, then := c.watchOf(source), earlier.watchOf(source)
	// A change quotes its baseline, so a sensitive one cannot serve a run that is not.
	if now == nil || then == nil || earlier.Sensitive && !c.Sensitive || !bytes.Equal(now.definition, then.definition) ||
		!slices.Equal(slices.Sorted(slices.Values(now.Fields)), slices.Sorted(slices.Values(then.Fields))) {
		return false
	}
	if earlierParams == nil {
		return true
	}
	own, ownErr := expr.Decode(params)
	old, oldErr := expr.Decode(earlierParams)
	return ownErr == nil && oldErr == nil && !slices.ContainsFunc(slices.Concat(own.Names(), old.Names()), func(name string) bool {
		a, _ := own.Field(name)
		b, _ := old.Field(name)
		// Any mention counts as a use, so a doubt starts a new baseline rather than comparing two things.
		return !expr.Identical(a.Val(), b.Val()) && (bytes.Contains(now.definition, []byte(name)) || wholeParams.Match(now.definition))
	})
}
