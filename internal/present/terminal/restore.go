package terminal

import (
	"cmp"
	"fmt"
	"io"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// Unconfirmed writes what waits for an admin after a restore, and how to confirm it.
func Unconfirmed(w io.Writer, u rpc.Unconfirmed) {
	if u.Empty() {
		fmt.Fprintln(w, "Nothing waits for confirmation.")
		return
	}
	fmt.Fprintln(w, "The records were restored, so later revocations and failures may be lost.")
	fmt.Fprintln(w, "The data folder has a new admin token, under a new name, which commands on this machine now use.")
	restored(w, u, "Suspended tokens", "Registrations that cannot be PROMOTE yet")
	fmt.Fprintln(w, "\nAdd --revoke NAME for each token that was revoked since, and --retire FAMILY/NUMBER for each registration that has failed since:")
	fmt.Fprintln(w, "  readback confirm --all")
}

// Confirmed writes what is in use again.
func Confirmed(w io.Writer, c rpc.Confirmed) {
	fmt.Fprintln(w, "Nothing waits for confirmation any more.")
	restored(w, rpc.Unconfirmed(c), "Tokens that work again", "Registrations that count again")
}

func restored(w io.Writer, u rpc.Unconfirmed, tokens, registrations string) {
	if len(u.Tokens) > 0 {
		t := section(w, tokens)
		for _, token := range u.Tokens {
			t.Row(token.Name, token.Role)
		}
		t.End()
	}
	if len(u.Registrations) > 0 {
		t := section(w, registrations)
		for _, s := range u.Registrations {
			t.Row(fmt.Sprintf("%s/%d", s.Registration.Family, s.Registration.Number), cmp.Or(say.Versions(s.Versions), "-"), s.Decision,
				fmt.Sprintf("%s, %d refuted", say.Count(s.Runs, "run"), s.Failures))
		}
		t.End()
	}
}
