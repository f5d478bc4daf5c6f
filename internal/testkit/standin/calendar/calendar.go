// Package calendar stands in for one Google calendar and its token endpoint, after their documentation.
package calendar

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/internal/testkit/standin/rest"
)

// The calendar, and the credentials that may read it.
const (
	ID           = "team@calendar.example"
	ClientID     = "sample-google-client"
	ClientSecret = "sample-google-secret"
	RefreshToken = "sample-google-refresh"
	accessToken  = "sample-google-access"
)

// Calendar is an http.Handler. While it serves, change it only within Do.
type Calendar struct {
	rest.Desk
	// Events holds the cancelled ones too: lists hide them, and asking for one answers 200.
	Events     []rest.Object
	AccessRole string
	// Revoked refuses the access token, Hidden answers 404, and Throttled answers 403 after a list's first page.
	Revoked, Hidden, Throttled bool
}

func (c *Calendar) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/token" {
		c.Serve(w, r, c.read)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, 1<<16)
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	if id != ClientID || secret != ClientSecret || r.PostFormValue("refresh_token") != RefreshToken {
		rest.Answer(w, http.StatusBadRequest, rest.Object{"error": "invalid_grant"})
		return
	}
	rest.Answer(w, http.StatusOK, rest.Object{"access_token": accessToken, "token_type": "Bearer", "expires_in": 3599})
}

func refusal(status int, reason string) (int, any) {
	return status, rest.Object{"error": rest.Object{"code": status, "errors": []rest.Object{{"reason": reason}}}}
}

func (c *Calendar) read(_ http.Header, r *http.Request) (int, any) {
	event, ours := strings.CutPrefix(r.URL.Path, "/calendars/"+ID+"/events")
	token := r.URL.Query().Get("pageToken")
	switch {
	case c.Revoked || r.Header.Get("Authorization") != "Bearer "+accessToken:
		return refusal(http.StatusUnauthorized, "authError")
	case c.Throttled && token != "":
		return refusal(http.StatusForbidden, "rateLimitExceeded")
	case c.Hidden || !ours:
		return refusal(http.StatusNotFound, "notFound")
	case event == "":
		return http.StatusOK, c.list(token)
	}
	if i := slices.IndexFunc(c.Events, func(e rest.Object) bool { return e["id"] == event[1:] }); i >= 0 {
		return http.StatusOK, c.shown(c.Events[i])
	}
	return refusal(http.StatusNotFound, "notFound")
}

// shown leaves a private event's details out for a reader.
func (c *Calendar) shown(e rest.Object) rest.Object {
	if c.AccessRole != "reader" || e["visibility"] != "private" {
		return e
	}
	return rest.Object{"id": e["id"], "status": e["status"], "start": e["start"], "end": e["end"], "visibility": "private"}
}

// list puts an empty page, with more to come, after the first.
func (c *Calendar) list(token string) rest.Object {
	shown := slices.DeleteFunc(slices.Clone(c.Events), func(e rest.Object) bool {
		return e["status"] == "cancelled" && e["recurringEventId"] == nil
	})
	for i, e := range shown {
		shown[i] = c.shown(e)
	}
	pages := slices.Collect(slices.Chunk(shown, rest.PageSize))
	pages = slices.Insert(pages, min(1, len(pages)), []rest.Object{})
	n, _ := strconv.Atoi(token) // no token is the first page
	n = min(max(n, 0), len(pages)-1)
	page := rest.Object{
		"kind": "calendar#events", "etag": `"p1"`, "summary": "Team", "description": "", "updated": "2026-03-02T08:00:00.000Z", "timeZone": "UTC",
		"accessRole": c.AccessRole, "defaultReminders": []rest.Object{{"method": "popup", "minutes": 10}}, "items": pages[n],
	}
	if n+1 < len(pages) {
		page["nextPageToken"] = strconv.Itoa(n + 1)
	} else {
		page["nextSyncToken"] = "sync"
	}
	return page
}
