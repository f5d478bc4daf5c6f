package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// Runs writes a line for each run.
func Runs(w io.Writer, list rpc.RunList) {
	if len(list.Runs) == 0 {
		fmt.Fprintln(w, "No runs.")
		return
	}
	t := NewTable(w, "RUN", "OPENED (UTC)", "CONTRACT", "KEY", "AGENT", "SAID", "VERDICT")
	for _, r := range list.Runs {
		said := "-"
		if r.Claim != nil {
			said = say.Status(r.Claim.Status, r.Claim.Inferred)
		}
		t.Row(r.ID, r.OpenedAt, r.Contract, say.Clip(r.Key, 40), r.Agent, said, standing(r))
	}
	t.End()
	if list.Next != 0 {
		fmt.Fprintf(w, "For older runs, add --before %d\n", list.Next)
	}
}

// Contracts writes a line for each contract.
func Contracts(w io.Writer, list rpc.ContractList) {
	t := NewTable(w, "CONTRACT", "FAMILY", "DIGEST", "APPLIED (UTC)", "BY", "PARAMS")
	var problems []string
	for _, c := range list.Contracts {
		t.Row(c.Name, c.Family, say.Digest(c.Digest), c.AppliedAt, c.AppliedBy, say.Versions(c.Params))
		if c.Problem != "" {
			problems = append(problems, c.Problem)
		}
	}
	t.End()
	Notes(w, problems)
}

// Tokens writes a line for each token.
func Tokens(w io.Writer, list rpc.TokenList) {
	t := NewTable(w, "NAME", "ROLE", "CREATED (UTC)", "REVOKED (UTC)", "GRANTS", "NARROWED TO")
	defer t.End()
	for _, token := range list.Tokens {
		var revoked any = "-"
		if !token.RevokedAt.IsZero() {
			revoked = token.RevokedAt
		} else if token.Suspended() {
			revoked = "suspended: see `readback confirm`"
		}
		t.Row(token.Name, token.Role, token.CreatedAt, revoked, strings.Join(token.Grants, ", "), narrowing(token.Scope))
	}
}

func narrowing(scope readback.Scope) string {
	var parts []string
	for _, tool := range scope.Tools {
		parts = append(parts, "tool "+string(tool))
	}
	for _, contract := range scope.Contracts {
		parts = append(parts, "contract "+contract)
	}
	return strings.Join(parts, ", ")
}

// Connections lists the connections that have not ended.
func Connections(w io.Writer, list rpc.TokenList) {
	t := NewTable(w, "NAME", "ASSISTANT", "AT", "ROLE", "ALLOWED BY", "ENDS (UTC)", "NARROWED TO")
	defer t.End()
	for _, token := range list.Tokens {
		if c := token.Connection; token.RevokedAt.IsZero() {
			t.Row(token.Name, c.Client, c.Host, token.Role, c.By, c.EndsAt, narrowing(token.Scope))
		}
	}
}
