package readback

import (
	"encoding/json"
	"time"
)

// Rung names a way to read a source, such as "http". It is the key that a contract gives it under.
type Rung string

// Reason says why a source is unresolved.
type Reason string

// The reasons why a source is unresolved.
const (
	ReasonAuth        Reason = "auth"
	ReasonThrottled   Reason = "throttled"
	ReasonUnreachable Reason = "unreachable"
	ReasonBadStatus   Reason = "bad_status"
	ReasonRedirected  Reason = "redirected"
	ReasonWrongType   Reason = "wrong_type"
	ReasonIncomplete  Reason = "incomplete"
	ReasonTooLarge    Reason = "too_large"
	ReasonEmpty       Reason = "empty"
	ReasonRequirement Reason = "requirement"
	ReasonChangedTool Reason = "changed_tool"
	ReasonStale       Reason = "stale"
	// ReasonUnproven is for a source that is watched, or read from another's list, as nothing less than all rows will do.
	ReasonUnproven Reason = "unproven"
)

// Reasons lists every reason, by name.
func Reasons() []Reason {
	return []Reason{
		ReasonAuth, ReasonBadStatus, ReasonChangedTool, ReasonEmpty, ReasonIncomplete, ReasonRedirected, ReasonRequirement,
		ReasonStale, ReasonThrottled, ReasonTooLarge, ReasonUnproven, ReasonUnreachable, ReasonWrongType,
	}
}

// Evidence is what Readback read from one source. Its zero value is unresolved.
type Evidence struct {
	Name     string `json:"name"`
	Resolved bool   `json:"resolved"`
	Reason   Reason `json:"reason,omitempty"`
	// Detail gives the cause behind Reason, and what to do. It may quote evidence.
	Detail string `json:"detail,omitempty"`
	// Rung is the one that answered or, if none did, the last that was tried.
	Rung Rung `json:"rung"`
	// Tried lists the rungs above that one, in order.
	Tried []Attempt `json:"tried,omitempty"`
	// Needs names the sources whose evidence went into this read.
	Needs []string `json:"needs,omitempty"`
	// Blocked lists what a page tried to do and was kept from doing.
	Blocked     []string     `json:"blocked,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Location is where the read began, such as the first page's URL.
	Location string `json:"location,omitempty"`
	// Locations is set if there are several: that of every item of for_each, sorted, and then where redirects ended. Location is the first.
	Locations []string `json:"locations,omitempty"`
	// Addresses counts the locations that were read, also those that Locations has no room for.
	Addresses int `json:"addresses,omitzero"`
	// Redirects counts those of them that only a redirect led to.
	Redirects int `json:"redirects,omitzero"`
	Pages     int `json:"pages"`
	// Items is the length of a list, 0 for an absent source and 1 for any other value.
	Items  int       `json:"items"`
	ReadAt time.Time `json:"read_at"`
	// Whole says how the list is known to have all of its rows. For another value it speaks of the lists that checks read in it.
	Whole Wholeness `json:"whole,omitempty"`
	// Unproven says why there may be further rows, and which line of contract would settle it. It may quote evidence.
	Unproven string `json:"unproven,omitempty"`
	// Fresh says how the reply is known not to be an old copy.
	Fresh Freshness `json:"fresh,omitempty"`
	// Tree is the id of the git tree that a command ran on.
	Tree string `json:"tree,omitempty"`
	// Millis is how long the read took.
	Millis int64 `json:"millis"`
	// RetryAt is when the source asked to be read again, if it said so.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Digest is the salted digest of Value, as the receipt states it.
	Digest string `json:"digest,omitempty"`
	// Value is the source as checks see it. It is left out of a run when it is
	// large; Digest then names it in the store.
	Value json.RawMessage `json:"value,omitzero"`
}

// AllLocations gives every location that the evidence names.
func (e Evidence) AllLocations() []string {
	if len(e.Locations) == 0 && e.Location != "" {
		return []string{e.Location}
	}
	return e.Locations
}

// NamesEveryLocation reports whether [Evidence.AllLocations] is known to have all that were read.
func (e Evidence) NamesEveryLocation() bool { return e.Addresses == len(e.AllLocations()) }

// Attempt says why a rung did not answer.
type Attempt struct {
	Rung   Rung   `json:"rung"`
	Reason Reason `json:"reason"`
	// Detail may quote evidence.
	Detail string `json:"detail,omitempty"`
}

// Attachment is something kept for reviewers, such as a screenshot. No check sees it.
type Attachment struct {
	// Name is unique within its source, and safe as a file's name and in a URL's path.
	Name      string `json:"name"`
	MediaType string `json:"media_type"`
	// Digest is the salted digest of Data, as the receipt states it.
	Digest string `json:"digest,omitempty"`
	// Data is never part of a run; Digest names it in the store.
	Data []byte `json:"-"`
}
