package terminal

import (
	"io"
	"strings"

	"github.com/readback/readback/internal/present/say"
)

// Grounds writes how each thing that a VERIFIED rests on was established, or what would settle it.
func Grounds(w io.Writer, all []say.Ground) {
	if len(all) == 0 {
		return
	}
	t := section(w, "What the verdict rests on")
	defer t.End()
	for _, g := range all {
		standing := g.State.String()
		if g.State == say.GroundMissing {
			standing = strings.ToUpper(standing)
		}
		t.Row(strings.TrimSpace(g.Name+" "+g.Source), standing, g.Text)
	}
}
