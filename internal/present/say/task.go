package say

import (
	"maps"
	"slices"
	"strings"
)

// DoTheTask asks a person to do the work between two readings.
func DoTheTask(params map[string]string) string {
	var values []string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		values = append(values, name+"="+params[name])
	}
	with := ""
	if len(values) > 0 {
		with = ", with " + strings.Join(values, ", ")
	}
	return "Now do the task once" + with + ". Then press Enter here."
}
