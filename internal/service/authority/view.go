package authority

import (
	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service/views"
)

// View is the run as the token may see it.
func View(t readback.Token, r readback.Run) readback.Run {
	switch {
	case !SeesContent(t, &r):
		r = views.Outline(&r)
	case !Can(t, ReadEvidence):
		r = views.ForAgent(&r)
	}
	r.Summary = say.Summary(&r)
	return r
}

// ViewSource is the evidence of one of a run's sources as the token may see it.
func ViewSource(t readback.Token, r *readback.Run, e readback.Evidence) readback.Evidence {
	if Can(t, ReadEvidence) && SeesContent(t, r) {
		return e
	}
	return views.OutlineSource(e)
}
