package dashboards

// Patterns lists every route that needs a signed-in person.
func Patterns() (patterns []string) {
	for _, route := range new(Dashboard).routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}
