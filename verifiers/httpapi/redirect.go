package httpapi

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

const maxRedirects = 10

// fetch gives the answer to a request, after any redirects within the source's origin.
func (c *chain) fetch(ctx context.Context, request contract.Request) (*answer, error) {
	for hops := range maxRedirects + 1 {
		a, err := c.authorized(ctx, request)
		if err == nil && request.Method == http.MethodHead && c.isAbsence(a) {
			// Only a body tells the source's word that a thing is absent from a proxy's.
			request.Method = http.MethodGet
			a, err = c.authorized(ctx, request)
		}
		if err != nil || !isRedirect(a.Status) {
			if err == nil && hops > 0 {
				c.job.Meter.Redirected(request.URL.String())
			}
			return a, err
		}
		location := a.Header.Get("Location")
		target, err := a.request.URL.Parse(location)
		switch {
		case location == "" && a.Header.Get("X-Amz-Bucket-Region") != "":
			return nil, reading.Unresolvedf(readback.ReasonRedirected, "the bucket is in another region; name it in the url and under aws: %s", a.Header.Get("X-Amz-Bucket-Region"))
		case err != nil || location == "":
			return nil, reading.Unresolvedf(readback.ReasonRedirected, "the source answered %d with no usable Location", a.Status)
		case replies.LeadsToSignIn(withoutQuery(c.home), withoutQuery(target)):
			return nil, reading.Unresolvedf(readback.ReasonAuth, "the source asks Readback to sign in; renew its credentials. It redirects to %s", withoutQuery(target))
		case !sameOrigin(target, c.home):
			return nil, reading.Unresolvedf(readback.ReasonRedirected, "the source redirects to another origin; if that is its new home, change the url to %s", withoutQuery(target))
		case a.Status == http.StatusSeeOther:
			request.Method, request.Body = http.MethodGet, nil
		}
		// Other redirects keep the method and body: without its body a query asks something else.
		request.URL = c.withCredentials(target)
	}
	return nil, reading.Unresolvedf(readback.ReasonRedirected, "the source redirects more than %d times in a row; check the url", maxRedirects)
}

func isRedirect(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

func sameOrigin(a, b *url.URL) bool { return reading.Origin(a) == reading.Origin(b) }

// withoutQuery shows a URL without the parts where tokens travel.
func withoutQuery(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

// withCredentials gives a URL on the home origin the secret parameters of the first one. Sources
// leave them out of their links, and without them the rest of a list could be its public part only.
func (c *chain) withCredentials(target *url.URL) *url.URL {
	target.User = nil
	present := target.Query()
	for pair := range strings.SplitSeq(c.home.RawQuery, "&") {
		parsed, _ := url.ParseQuery(pair) // a pair that does not parse was not written by a template
		for name := range parsed {
			if !present.Has(name) && c.holdsSecret(parsed.Get(name)) {
				target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+pair, "&")
			}
		}
	}
	return target
}

func (c *chain) holdsSecret(text string) bool {
	for _, secret := range c.job.Secrets {
		if strings.Contains(text, secret) {
			return true
		}
	}
	return false
}
