package terminal

import (
	"cmp"
	"fmt"
	"io"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// Applied writes a contract's version, the secrets that it lacks, and what it retires.
func Applied(w io.Writer, a rpc.Applied) {
	fmt.Fprintln(w, a.Name, a.Digest)
	for _, name := range a.UnsetSecrets {
		fmt.Fprintf(w, "The secret %s is not set on the server, so a source that needs it will be unresolved. Set READBACK_SECRET_%[1]s there, or put it in the --secrets folder.\n", say.Plain(name))
	}
	verb := "This edit retires"
	if a.DryRun {
		verb = "Nothing was applied. This edit would retire"
	}
	if len(a.Retires) == 0 {
		if a.DryRun {
			fmt.Fprintln(w, verb, "no registration.")
		}
		return
	}
	fmt.Fprintf(w, "%s %s:\n\n", verb, say.Count(len(a.Retires), "registration"))
	t := NewTable(w, "FAMILY", "NO.", "VERSIONS", "DECISION", "RUNS")
	for _, s := range a.Retires {
		t.Row(s.Registration.Family, s.Registration.Number, cmp.Or(say.Versions(s.Versions), "-"), s.Decision, s.Runs)
	}
	t.End()
	Notes(w, []string{
		"A retired registration is never PROMOTE again, even if the edit is reverted. A new one starts from no runs.",
		fmt.Sprintf("After the edit, `readback families %s` gives the command for each.", a.Retires[0].Registration.Family),
	})
}
