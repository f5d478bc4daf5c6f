package present

import (
	"io"
	"strings"

	"github.com/readback/readback/internal/grounds"
)

// Grounds writes how each thing that a VERIFIED rests on was established, or what would settle it.
func Grounds(w io.Writer, all []grounds.Ground) {
	if len(all) == 0 {
		return
	}
	t := section(w, "What the verdict rests on")
	defer t.End()
	for _, g := range all {
		standing := g.Standing.String()
		if g.Standing == grounds.Missing {
			standing = strings.ToUpper(standing)
		}
		t.Row(strings.TrimSpace(g.Name+" "+g.Source), standing, g.Text)
	}
}
