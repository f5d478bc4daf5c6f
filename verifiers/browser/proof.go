package browser

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

// received is what a frame was last sent.
type received struct {
	header http.Header
	// body waits for it.
	body func() ([]byte, error)
}

func newReceived(response playwright.Response, header http.Header) received {
	return received{header, sync.OnceValues(response.Body)}
}

// framingOf is told whether the protocol marks the end of every reply, as those after HTTP/1 do.
func framingOf(header http.Header, framed bool) webpage.Framing {
	switch {
	case header.Get("Content-Length") != "":
		return webpage.Sized
	case framed || header.Get("Transfer-Encoding") != "":
		return webpage.Streamed
	}
	return webpage.Unframed
}

// checkDocument refuses rows from a document that may have broken off, or been read in the wrong encoding. Chromium tells of neither.
func (r *reader) checkDocument(s *sight, rows []row) error {
	d, loaded := r.watch.documentOf(s.List.frame)
	if !loaded {
		return nil
	}
	body, err := d.body()
	if err != nil {
		return incomplete("the document cannot be checked for its end: %s", firstLine(err))
	}
	framing := framingOf(d.header, s.List.Framed)
	switch {
	case r.spec.Total != nil:
		framing = webpage.Counted
	case d.header.Get("Content-Encoding") != "":
		framing = webpage.Unframed
	}
	if err := webpage.CheckEnd(body, framing); err != nil {
		return err
	}
	if strings.EqualFold(s.List.Encoding, webpage.UTF8) || webpage.IsASCII(string(body)) {
		return nil
	}
	declared := s.List.Declared || strings.Contains(strings.ToLower(d.header.Get("Content-Type")), "charset=")
	for _, cells := range rows {
		for _, cell := range cells {
			if cell != nil && (webpage.LooksMisread(*cell) || !declared && !webpage.IsASCII(*cell)) {
				return webpage.Illegible(*cell)
			}
		}
	}
	return nil
}

// conclude says whether the list is whole, given its last sight.
func (r *reader) conclude(s *sight, read int) error {
	if i := slices.IndexFunc(r.counts, func(count int) bool { return count != read }); i >= 0 {
		return incomplete("the page says that the list has %d rows, but %d were read; it may need scroll: true, more or next", r.counts[i], read)
	}
	progress := webpage.Progress{Rows: read, Pages: len(r.firstRows), Counted: r.spec.Total != nil && read > 0, Stated: len(r.counts) > 0, Empty: emptyTexts(s)}
	if progress.Counted {
		return r.proof.Conclude(s.Around, progress)
	}
	if err := r.watch.checkListings(s.List.Rows); err != nil {
		return err
	}
	seen := r.watch.traffic()
	if seen.thrown != "" {
		return reading.Unresolvedf(readback.ReasonIncomplete, "a script failed, so the list may be half drawn; a total would show that it is whole. The error: %s", seen.thrown)
	}
	for _, hidden := range r.hidden {
		progress.Hidden += hidden
	}
	if seen.unframed != "" && !s.List.Framed {
		progress.Doubt = fmt.Sprintf("only a closed connection ended the data from %s, so it may be cut off", seen.unframed)
	}
	around := s.Around
	if len(s.timed) > 0 && progress.Doubt == "" {
		asks, doubt := r.foresee(s)
		around, progress.Doubt = append(around, webpage.Surroundings{Controls: asks}), doubt
	}
	return r.proof.Conclude(around, progress)
}

func emptyTexts(s *sight) (texts []string) {
	for _, m := range s.Marks[markEmpty] {
		if m.Text != nil {
			texts = append(texts, strings.Join(strings.Fields(webpage.Seamless(*m.Text)), " "))
		}
	}
	return texts
}

// foresee finds out what the page's remaining timers would do. Nothing leaves the browser from here on.
func (r *reader) foresee(s *sight) (asks []webpage.Control, doubt string) {
	r.attach()
	r.watch.sealed.Store(true)
	for _, frame := range s.timed {
		var future struct {
			Grows bool `json:"grows"`
			Asks  []struct {
				Address string `json:"address"`
				// News is asked for over and over, and from a path that the list was not drawn from.
				News bool `json:"news"`
			} `json:"asks"`
		}
		looked := plan{}
		if frame == s.List.frame {
			looked = r.plan
		}
		if err := r.call(frame, "foresee", looked, &future); err != nil {
			return nil, "the page has timers that could not be run"
		} else if future.Grows {
			return nil, "a timer of the page would add rows later"
		}
		for _, ask := range future.Asks {
			target, err := url.Parse(ask.Address)
			if err != nil || !r.spec.Allows(http.MethodGet, target) {
				continue
			}
			c := webpage.Control{Label: "timer " + target.Path, Place: webpage.Below}
			if ask.News {
				c.Place = ""
			}
			asks = append(asks, c)
		}
	}
	return asks, ""
}
