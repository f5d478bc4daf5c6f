package readback

import "maps"

// Matching gives the standings that a question about some versions could mean. An empty contract
// matches any. A retired standing is given only if no other matches, and then only the newest.
func (f Family) Matching(contract string, versions Versions) []Standing {
	var current, exact, retired []Standing
	for _, s := range f.Registrations {
		switch {
		case contract != "" && s.Contract != contract || !s.Versions.include(versions):
		case s.Retired != "":
			retired = append(retired, s)
		case len(versions) > 0 && maps.Equal(s.Versions, versions):
			exact = append(exact, s)
		default:
			current = append(current, s)
		}
	}
	switch {
	case len(exact) > 0:
		return exact
	case len(current) > 0:
		return current
	}
	return retired[:min(1, len(retired))]
}

func (v Versions) include(some Versions) bool {
	for name, version := range some {
		if own, has := v[name]; !has || own != version {
			return false
		}
	}
	return true
}
