package browser

import (
	"errors"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

const (
	// maxLoads bounds how often one read loads its page to get past a cache.
	maxLoads = 6
	// keptOrigins is how many origins a Pool remembers to be behind a cache.
	keptOrigins = 1024
)

// errAskAgain ends a load after which the detours are other ones. It is the read's error only if they never settle.
var errAskAgain = reading.Unresolvedf(readback.ReasonStale, "the page's replies may be a cache's copies, and loading it %d times did not get past the cache", maxLoads)

// detours say which of a page's requests go to an address that no cache has seen. The page is not told.
type detours struct {
	// origins holds those where every document and all data do, unless the site has refused one.
	origins map[string]bool
	// first holds, by address without its query, the replies that had to be asked for again.
	first map[string]replies.Answer
	// refused holds the status with which the site refused a detour.
	refused map[string]int
}

func (d detours) clone() detours {
	c := detours{map[string]bool{}, map[string]replies.Answer{}, map[string]int{}}
	maps.Copy(c.origins, d.origins)
	maps.Copy(c.first, d.first)
	maps.Copy(c.refused, d.refused)
	return c
}

func isData(kind string) bool { return kind == "fetch" || kind == "xhr" }

func (d detours) takes(method string, target *url.URL, kind string) bool {
	address := withoutQuery(target.String())
	_, insisted := d.first[address]
	wholesale := d.origins[webpage.OriginOf(target)] && len(d.refused) == 0 && (kind == "document" || isData(kind))
	return method == http.MethodGet && d.refused[address] == 0 && (insisted || wholesale)
}

// lasting matches a reply that may be kept for so long that it is part of the site, and not its state.
var lasting = regexp.MustCompile(`immutable|max-age=\d{4}`)

// suspectCopy is a document or a script that may be a cache's copy. That matters only if the rows are in it.
type suspectCopy struct {
	playwright.Response
	err error
}

// checkFresh holds a reply to the rule of package replies. The caller holds w.mu.
func (w *watch) checkFresh(response playwright.Response, target *url.URL, reply replies.Answer) {
	r, status, address := response.Request(), response.Status(), withoutQuery(target.String())
	kind, control := r.ResourceType(), reply.Header.Get("Cache-Control")
	isCode := kind == "script" && (webpage.OriginOf(target) != w.confines.Origins[0] || lasting.MatchString(control))
	if kind != "document" && kind != "script" && !isData(kind) || isCode || isData(kind) && strings.Contains(control, "immutable") {
		return
	}
	var stale error
	step, how := replies.AssessFreshness(reply, w.maxAge())
	switch detoured := w.detours.takes(r.Method(), target, kind); {
	case detoured && status/100 == 4 && status != http.StatusTooManyRequests:
		w.learnt.refused[address], w.again = status, true
		return
	case status >= http.StatusBadRequest || status/100 == 3 && step != replies.Insist:
		return
	case detoured:
		stale, how = replies.ConfirmFresh(w.detours.first[address], reply), readback.FreshAskedAgain
	case step == replies.Accept, step == replies.Try && (len(w.detours.refused) > 0 || kind == "script"):
	case r.Method() != http.MethodGet:
		stale, how = replies.ConfirmFresh(replies.Answer{}, reply), readback.FreshDirect
	case w.detours.refused[address] != 0:
		stale = replies.StillCached(w.detours.refused[address])
	default:
		w.learnt.first[address], w.again = reply, true
		if kind != "script" {
			w.learnt.origins[webpage.OriginOf(target)] = true
		}
		return
	}
	switch {
	case stale == nil:
		w.job.Meter.Fresh(how)
	case isData(kind):
		w.failures = append(w.failures, failure{"", staleAt(address, stale)})
	case status/100 == 2:
		w.copies = append(w.copies, suspectCopy{response, staleAt(address, stale)})
	}
}

func staleAt(address string, err error) error {
	return reading.Unresolvedf(readback.ReasonStale, "%s: %v", address, err)
}

// checkCopies lets an app's shell and code come from a cache: those that hold none of the rows, nor the words for having none.
func (w *watch) checkCopies(rows []row, empty []string) error {
	w.mu.Lock()
	copies := slices.Clone(w.copies)
	w.mu.Unlock()
	for _, c := range copies {
		body, err := c.Text()
		body = html.UnescapeString(body)
		telling := empty
		if c.Request().ResourceType() == "script" {
			telling = nil
		}
		for _, r := range rows {
			telling = append(slices.Clip(telling), r.longestWord())
		}
		if err != nil || slices.ContainsFunc(telling, func(text string) bool { return strings.Contains(body, text) }) {
			return c.err
		}
	}
	return nil
}

// longestWord is the part of a row that is least likely to be found by chance.
func (r row) longestWord() (longest string) {
	for _, cell := range r {
		if cell == nil {
			continue
		}
		for word := range strings.FieldsSeq(strings.ReplaceAll(*cell, webpage.Seam, " ")) {
			if len(word) > len(longest) {
				longest = word
			}
		}
	}
	return longest
}

// pastCaches loads a page until no reply needs a detour that it did not take.
func (p *Pool) pastCaches(job reading.Job, confines webpage.Confines, load func(*watch) error) error {
	route := detours{}.clone()
	for _, origin := range confines.Origins {
		if _, cached := p.cached.Get(origin); cached && job.Source != nil && job.Source.MaxAge == 0 {
			route.origins[origin] = true
		}
	}
	for range maxLoads {
		w := newWatch(job, confines, route)
		if err := load(w); !errors.Is(err, errAskAgain) {
			return err
		}
		w.mu.Lock()
		route = w.learnt.clone()
		w.mu.Unlock()
		for origin := range route.origins {
			if p.cached.Add(origin, struct{}{}); len(route.refused) > 0 {
				p.cached.Remove(origin)
			}
		}
	}
	return errAskAgain
}
