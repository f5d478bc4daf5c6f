// Package pocketsmith stands in for one user of the PocketSmith API, after its documentation.
package pocketsmith

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/readback/readback/internal/testkit/standin/rest"
)

// Key is the user's developer key.
const Key = "sample-pocketsmith-key"

// User is an http.Handler. While it serves, change it only within Do.
type User struct {
	rest.Desk
	Accounts, Transactions []rest.Object
	// PlanStart is the date before which a list with no dates silently shows nothing.
	PlanStart string
	// Revoked answers 403. LosesLinks ends a list after its first page, though Total counts it all.
	Revoked, LosesLinks bool
}

func (u *User) ServeHTTP(w http.ResponseWriter, r *http.Request) { u.Serve(w, r, u.read) }

func (u *User) read(header http.Header, r *http.Request) (int, any) {
	switch {
	case u.Revoked || r.Header.Get("X-Developer-Key") != Key:
		return http.StatusForbidden, rest.Object{"error": "Not allowed"}
	case r.URL.Path == "/me":
		return http.StatusOK, rest.Object{"id": 42, "email": "owner@mail.example"}
	case r.URL.Path == "/users/42/accounts":
		return http.StatusOK, append([]rest.Object{}, u.Accounts...)
	case r.URL.Path == "/users/42/transactions":
		return u.transactions(header, r)
	}
	return http.StatusNotFound, rest.Object{"error": "Not found"}
}

func (u *User) transactions(header http.Header, r *http.Request) (int, any) {
	start, end := r.URL.Query().Get("start_date"), r.URL.Query().Get("end_date")
	if (start == "") != (end == "") {
		return http.StatusUnprocessableEntity, rest.Object{"error": "Give both dates or neither"}
	} else if start == "" {
		start, end = u.PlanStart, "9999-12-31"
	}
	all := slices.DeleteFunc(slices.Clone(u.Transactions), func(t rest.Object) bool {
		date, _ := t["date"].(string)
		return date < start || date > end
	})
	header.Set("Total", strconv.Itoa(len(all)))
	header.Set("Per-Page", strconv.Itoa(rest.PageSize))
	page := rest.Page(header, r, r.URL.Path, all)
	if u.LosesLinks {
		header.Del("Link")
	}
	return http.StatusOK, page
}
