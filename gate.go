package readback

import (
	"maps"
	"slices"
)

// Matching gives the standings that a question about some versions could mean: one for each contract
// and versions, which is retired only if they have no other. An empty contract matches any.
func (f Family) Matching(contract string, versions Versions) []Standing {
	var found []Standing
	for _, s := range f.Registrations {
		if contract != "" && s.Contract != contract || !s.Versions.include(versions) {
			continue
		}
		i := slices.IndexFunc(found, func(newer Standing) bool {
			return newer.Contract == s.Contract && maps.Equal(newer.Versions, s.Versions)
		})
		if i < 0 {
			found = append(found, s)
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
