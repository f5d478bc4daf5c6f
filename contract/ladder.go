package contract

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/readback/readback/contract/expr"
)

const maxFallbacks = 5

func (s *Source) compile(c *expr.Compiler, spec sourceSpec) error {
	if len(spec.Fallback) > maxFallbacks {
		return s.place.At("fallback").Errorf("%s has more than %d rungs", s.place.At("fallback"), maxFallbacks)
	}
	s.Ladder = []*Source{s}
	if err := s.compileRung(c, spec); err != nil {
		return err
	}
	for i, fallback := range spec.Fallback {
		lower := &Source{Name: s.Name, contract: s.contract, index: s.index, place: s.place.At("fallback").At(i + 1)}
		if err := lower.compileRung(c, fallback.within(spec)); err != nil {
			return err
		}
		s.Ladder = append(s.Ladder, lower)
	}
	return nil
}

// within gives the source as it is on this rung. A requirement is dropped only in so many words.
func (f fallbackSpec) within(source sourceSpec) sourceSpec {
	vars := map[string]CEL{}
	maps.Copy(vars, source.Vars)
	maps.Copy(vars, f.Vars)
	source.Rung, source.Vars, source.Rate = f.Rung, vars, cmp.Or(f.Rate, source.Rate)
	source.Unpaged = f.Unpaged
	if f.Require != nil {
		source.Require = *f.Require
	}
	return source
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

func (sc *Compiler) rate(text string) {
	if text == "" {
		return
	}
	var err error
	if sc.Source.Rate, err = ParseRate(text); err != nil {
		sc.Refuse(sc.Source.place.At("rate"), "is wrong: %v", err)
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
