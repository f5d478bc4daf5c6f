package replies

import (
	"net/http"
	"net/url"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// Reply is a rung's own type of answer, which embeds an [Answer].
type Reply interface{ answer() Answer }

func (a Answer) answer() Answer { return a }

// PastCaches gives a reply that shows the present state: the first, which came from address, or one that ask brings from
// an address that no cache has seen. A reply that cannot be evidence is left to the caller to explain.
func PastCaches[R Reply](job reading.Job, first R, method string, address *url.URL, isEvidence func(R) bool, ask func(*url.URL) (R, error)) (R, error) {
	if !isEvidence(first) {
		return first, nil
	}
	step, how := AssessFreshness(first.answer(), job.Source.MaxAge)
	// A cache keeps the answer to a POST only if it is told to, and then the answer says so.
	if step == Accept || step == Try && method == http.MethodPost {
		job.Meter.Fresh(how)
		return first, nil
	}
	second, err := ask(Uncached(address))
	if err == nil && step == Try && second.answer().Status/100 == 4 && !second.answer().Throttled() && !isEvidence(second) {
		second, err = ask(Padded(address))
	}
	if err != nil {
		return second, err
	}
	switch again := second.answer(); {
	case again.Status == http.StatusOK || again.Status/100 == 3 || again.Status == first.answer().Status:
		job.Meter.Fresh(readback.FreshAskedAgain)
		return second, ConfirmFresh(first.answer(), again)
	case again.Throttled() || again.Status >= http.StatusInternalServerError:
		return second, nil
	case step == Try && !isEvidence(second):
		job.Meter.Fresh(how)
		return first, nil
	}
	// Also where only the new address finds nothing, as the source may take the parameter for part of a name.
	return second, StillCached(second.answer().Status)
}
