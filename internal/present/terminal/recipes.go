package terminal

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback/examples"
)

// Recipes lists what init can write.
func Recipes(w io.Writer, recipes []examples.Recipe) {
	fmt.Fprintln(w, "Write one with `readback init RECIPE`.")
	t := section(w, "Recipes")
	defer t.End()
	for _, r := range recipes {
		t.Row(r.Name, r.Summary)
	}
}

// Recipe says what was written, and what is left to do.
func Recipe(w io.Writer, r examples.Recipe, baseURLs, secrets map[string]string) {
	fmt.Fprintln(w, "Wrote", strings.Join(r.Files, ", "))
	if len(r.Services) > 0 {
		t := section(w, "It reads")
		for _, s := range r.Services {
			if s.URL = baseURLs[s.Name]; s.Placeholder() {
				s.URL += " (a placeholder: put the real address in its place)"
			}
			t.Row(s.Name, s.URL)
		}
		t.End()
	}
	t := section(w, "Set these wherever `readback serve` or `readback check` runs")
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		t.Row(name, secrets[name])
	}
	t.End()
	fmt.Fprintln(w, "\nThen, with `readback serve` running")
	for _, command := range r.Next {
		fmt.Fprintln(w, " ", command)
	}
}
