package readback

import (
	"fmt"
	"net/http"
)

// Problem is a refusal, in the form of RFC 9457. NATS replies use it too.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Wording is the detail with … in place of every value that may be the sender's. See [Phrase].
	Wording string `json:"-"`
}

// Problemf makes a problem with an HTTP status.
func Problemf(status int, format string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...), Wording: wording(format, args)}
}

// Worded sets the wording of a problem whose whole detail is another error's text.
func (p *Problem) Worded(wording string) *Problem {
	p.Wording = wording
	return p
}

func (p *Problem) Error() string { return p.Detail }

// Temporary reports whether the sender should wait a moment and send the same request again.
func (p *Problem) Temporary() bool {
	return p.Status == http.StatusServiceUnavailable || p.Status == http.StatusTooManyRequests
}

// Final reports whether the request itself was refused, so that it is no use to send it again.
// A fault of the server or of a proxy is neither final nor [Problem.Temporary].
func (p *Problem) Final() bool {
	return p.Status < http.StatusInternalServerError && !p.Temporary()
}
