package contract

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

const maxFallbacks = 5

func (s *Source) compile(c *expr.Compiler, spec sourceSpec) error {
	if len(spec.Fallback) > maxFallbacks {
		return s.place.at("fallback").refuse("%s has more than %d rungs", s.place.at("fallback"), maxFallbacks)
	}
	s.Ladder = []*Source{s}
	if err := s.compileRung(c, spec); err != nil {
		return err
	}
	for i, fallback := range spec.Fallback {
		lower := &Source{Name: s.Name, contract: s.contract, index: s.index, place: s.place.at("fallback").at(i + 1)}
		if err := lower.compileRung(c, fallback.within(spec)); err != nil {
			return err
		}
		s.Ladder = append(s.Ladder, lower)
	}
	return nil
}

// within gives the source as it is on this rung. A requirement is dropped only in so many words.
func (f fallbackSpec) within(source sourceSpec) sourceSpec {
	vars := map[string]celText{}
	maps.Copy(vars, source.Vars)
	maps.Copy(vars, f.Vars)
	source.rungSpec, source.Vars, source.Rate = f.rungSpec, vars, cmp.Or(f.Rate, source.Rate)
	source.Unpaged = f.Unpaged
	if f.Require != nil {
		source.Require = *f.Require
	}
	return source
}

// chosen names the rung that a spec sets.
func (sc *sourceCompiler) chosen(spec rungSpec) readback.Rung {
	keys, fields := keysOf(reflect.TypeOf(spec))
	var set []string
	for i, field := range fields {
		if !reflect.ValueOf(spec).FieldByIndex(field.Index).IsNil() {
			set = append(set, keys[i])
		}
	}
	if len(set) == 0 {
		sc.refuse(sc.source.place, "does not say how it is read; add %s", strings.Join(keys, " or "))
		return ""
	}
	if len(set) > 1 {
		sc.refuse(sc.source.place, "has both %s and %s; keep one, and list the other under fallback", set[0], set[1])
	}
	return readback.Rung(set[0])
}

// allNeeds gives the needs of every rung.
func (s *Source) allNeeds() (needs []int) {
	for _, rung := range s.Ladder {
		needs = append(needs, rung.needs...)
	}
	return needs
}

// MayNeed reports whether any rung of the source needs the named one.
func (s *Source) MayNeed(name string) bool {
	return slices.ContainsFunc(s.Ladder, func(rung *Source) bool { return slices.Contains(rung.Needs, name) })
}

func (sc *sourceCompiler) rate(text string) {
	if text == "" {
		return
	}
	var err error
	if sc.source.Rate, err = ParseRate(text); err != nil {
		sc.refuse(sc.source.place.at("rate"), "is wrong: %v", err)
	}
}

var (
	writtenRate = regexp.MustCompile(`^([1-9]\d{0,8}) */ *([smh])$`)
	unitSeconds = map[string]float64{"s": 1, "m": 60, "h": 3600}
)

// ParseRate reads a rate such as 600/m, and gives it in requests a second.
func ParseRate(text string) (float64, error) {
	parts := writtenRate.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not a rate; write it as 10/s, 600/m or 5000/h", expr.Shorten(text, expr.MaxShown))
	}
	count, err := strconv.ParseFloat(parts[1], 64)
	return count / unitSeconds[parts[2]], err
}
