package readback

import (
	"fmt"
	"maps"
	"slices"
)

// Key is equal for equal tuples, and for no others.
func (t Tuple) Key() string {
	return fmt.Sprintf("%q %q %q %q", t.Contract, t.ContractDigest, t.Semantics, t.Versions)
}

// Matching gives the standings that a question about some versions could mean: one for each contract
// and versions, which is retired only if they have no other. An empty contract matches any.
func (f Family) Matching(contract string, versions Versions) []Standing {
	var found []Standing
	places := map[string]int{}
	for _, s := range f.Registrations {
		if contract != "" && s.Contract != contract || !s.Versions.include(versions) {
			continue
		}
		key := fmt.Sprintf("%q %q", s.Contract, s.Versions)
		if i, newer := places[key]; !newer {
			places[key], found = len(found), append(found, s)
		} else if s.Retired == "" {
			found[i] = s
		}
	}
	exact := slices.DeleteFunc(slices.Clone(found), func(s Standing) bool { return !maps.Equal(s.Versions, versions) })
	if len(versions) > 0 && len(exact) > 0 {
		return exact
	}
	return found
}

func (v Versions) include(some Versions) bool {
	for name, version := range some {
		if own, has := v[name]; !has || own != version {
			return false
		}
	}
	return true
}
