package verifiers

import "github.com/readback/readback"

// locationBudget is how many bytes of further locations one reading keeps. They go into the run's record, which has a limit.
const locationBudget = 256 << 10

// fitLocations hides secrets in the locations of for_each and of redirects, and drops those past the budget. Addresses still counts them.
func (a *attempt) fitLocations(evidence []readback.Evidence) {
	room := locationBudget
	for i := range evidence {
		e := &evidence[i]
		for n, location := range e.Locations {
			if room -= len(location); room < 0 {
				e.Locations = e.Locations[:n]
				break
			}
			e.Locations[n] = a.secrets.scrubText(location)
		}
	}
}
