package delivery

import (
	"errors"
	"net/http"
	"time"
)

const (
	// rejectedTries is how often a message is offered to a receiver that finds fault with it.
	rejectedTries = 3
	// doubtfulFor leaves time to mend a receiver whose refusal may have nothing to do with the message.
	doubtfulFor = 24 * time.Hour
)

// blame is what a failure says about the message that met it.
type blame uint8

const (
	blameOutage blame = iota
	blameEither
	blameMessage
)

func (r refusal) blame() blame {
	switch r.status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return blameMessage
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return blameOutage
	}
	if r.status > http.StatusNotImplemented {
		return blameOutage
	}
	return blameEither
}

// strikes counts the refusals of one leaf, since the last outage.
type strikes struct {
	leaf  uint64
	count int
	since time.Time
}

// out notes a failed try, and reports whether the leaf should be given up.
func (s *strikes) out(leaf uint64, err error, now time.Time) bool {
	var refused interface{ blame() blame }
	if !errors.As(err, &refused) || refused.blame() == blameOutage {
		*s = strikes{}
		return false
	}
	if s.count == 0 || s.leaf != leaf {
		*s = strikes{leaf: leaf, since: now}
	}
	s.count++
	return s.count >= rejectedTries && (refused.blame() == blameMessage || now.Sub(s.since) >= doubtfulFor)
}
