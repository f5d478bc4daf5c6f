package authority

import (
	"github.com/readback/readback"
)

// View is the run as the token may see it. Evidence is read with Readback's
// credentials, for any params that an agent cares to name, so a token that may
// not read evidence learns what did not hold but no value that was read.
func View(t readback.Token, r readback.Run) readback.Run {
	switch {
	case !SeesContent(t, &r):
		r = r.Outline()
	case !Can(t, ReadEvidence):
		outline := r.Outline()
		r.Before, r.Sources, r.Checks, r.Reviews = outline.Before, outline.Sources, outline.Checks, outline.Reviews
		r.Change, r.Lasts = outline.Change, outline.Lasts
	}
	r.Summary = r.Summarize()
	return r
}

// ViewSource is the evidence of one of a run's sources as the token may see it.
func ViewSource(t readback.Token, r *readback.Run, e readback.Evidence) readback.Evidence {
	if Can(t, ReadEvidence) && SeesContent(t, r) {
		return e
	}
	return e.Outline()
}
