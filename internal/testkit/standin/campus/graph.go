package campus

import (
	"fmt"
	"net/http"
)

const tokenPath = "/organizations/oauth2/v2.0/token" //nolint:gosec // an address, not a credential

// Graph serves two mail folders of Microsoft Graph, and the endpoint that issues its tokens.
func (c *Campus) Graph() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+tokenPath, c.grant)
	mux.HandleFunc("GET /v1.0/me/mailFolders/inbox/messages", c.folder(&c.state.Inbox, "receivedDateTime"))
	mux.HandleFunc("GET /v1.0/me/mailFolders/sentitems/messages", c.folder(&c.state.Sent, "sentDateTime"))
	return c.serve(mux)
}

func (c *Campus) accessToken() string { return fmt.Sprint("graph-access-", c.grants) }

// grant accepts only the newest refresh token, so a client that loses a rotated one is shut out.
func (c *Campus) grant(w http.ResponseWriter, r *http.Request) {
	refreshToken := func() string {
		if c.grants == 0 {
			return RefreshToken
		}
		return fmt.Sprint("entra-refresh-", c.grants)
	}
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	switch {
	case id != ClientID || secret != ClientSecret:
		writeJSON(w, http.StatusUnauthorized, "", object{"error": "invalid_client"})
	case c.state.ConsentRevoked || r.PostFormValue("refresh_token") != refreshToken():
		writeJSON(w, http.StatusBadRequest, "", object{"error": "invalid_grant"})
	default:
		c.grants++
		writeJSON(w, http.StatusOK, "", object{"token_type": "Bearer", "expires_in": 3599, "access_token": c.accessToken(), "refresh_token": refreshToken()})
	}
}

// folder puts an empty page with a nextLink before each page of messages but the first.
func (c *Campus) folder(messages *[]Message, timeField string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if c.state.ConsentRevoked || c.grants == 0 || r.Header.Get("Authorization") != "Bearer "+c.accessToken() {
			writeJSON(w, http.StatusUnauthorized, "", object{"error": object{"code": "InvalidAuthenticationToken", "message": "The token is not valid."}})
			return
		}
		if c.state.GraphThrottled {
			w.Header().Set("Retry-After", "2.128")
			writeJSON(w, http.StatusTooManyRequests, "", object{"error": object{"code": "TooManyRequests", "message": "Please retry again later."}})
			return
		}
		step := bookmarked(r.FormValue("$skiptoken"))
		page, more := pageOf(*messages, step/2)
		if step%2 == 1 {
			page = nil
		}
		rows := []object{}
		for _, m := range page {
			if r.Header.Get("Prefer") != `IdType="ImmutableId"` {
				m.ID = "movable-" + m.ID
			}
			rows = append(rows, object{"id": m.ID, "subject": m.Subject, timeField: stamp(m.At)})
		}
		body := object{"value": rows}
		if r.FormValue("$count") == "true" {
			body["@odata.count"] = len(*messages)
		}
		if more {
			body["@odata.nextLink"] = linkTo(r, "$skiptoken", bookmark(step+1))
		}
		writeJSON(w, http.StatusOK, "", body)
	}
}
