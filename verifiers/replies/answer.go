// Package replies has the rules that every rung holds a reply to, and the decoders of its content.
//
// Start with [Answer], which says whether one reply is a success, and [Pages], which says whether
// several add up to a whole list. [AssessFreshness] says whether a reply may be a cache's copy.
package replies

import (
	"net/http"
	"time"
)

// MaxRefusalBytes is how much is read, and quoted, of an answer that cannot be evidence.
const MaxRefusalBytes = 64 << 10

// Answer is a response, read and closed.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// Took is how long ago the request was sent. A copy that was made since then is as good as new.
	Took time.Duration
}
