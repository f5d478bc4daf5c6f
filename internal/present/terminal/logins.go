package terminal

import (
	"io"
	"strings"
	"time"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// Logins writes a line for each login.
func Logins(w io.Writer, list rpc.LoginList) {
	t := NewTable(w, "NAME", "SITES", "SAVED (UTC)", "REFRESHED (UTC)", "FOUND EXPIRED (UTC)")
	defer t.End()
	for _, l := range list.Logins {
		t.Row(l.Name, Sites(l), l.SavedAt, ifEver(l.RefreshedAt), ifEver(l.ExpiredAt))
	}
}

// Sites names the hosts that a login is for.
func Sites(l rpc.Login) string { return say.Plain(strings.Join(l.Sites, ", ")) }

func ifEver(at time.Time) any {
	if at.IsZero() {
		return "-"
	}
	return at
}
