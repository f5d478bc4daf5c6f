package broker

import (
	"strings"
	"unicode"

	"github.com/nats-io/jwt/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/service/authority"
)

// permissions lists all that a token may reach. What a role may ask for on those subjects is decided per message.
func permissions(token readback.Token) jwt.Permissions {
	var p jwt.Permissions
	name := token.Name
	if token.Role == readback.RoleWorker {
		p.Pub.Allow.Add(bus.SubjectEvidence+"*", bus.SubjectVault+"*", bus.RepliesTo(bus.SubjectVerify), bus.RepliesTo(bus.SubjectPing))
		// Only as one of the queue group, so that it hears no task but its own.
		p.Sub.Allow.Add(bus.SubjectVerify+" "+bus.QueueVerifiers, bus.SubjectPing+" "+bus.QueueVerifiers, bus.RepliesFor(name))
		return p
	}
	p.Pub.Allow.Add(
		rpc.SubjectOpen.For(name), rpc.SubjectClaims.For(name), rpc.SubjectEffects.For(name),
		rpc.SubjectRuns.For(name), rpc.SubjectSpans.For(name))
	p.Sub.Allow.Add(rpc.SubjectInbox.For(name)+".>", rpc.SubjectRejected.For(name))
	// An announcement is a run, so it is for a token with a tool that gives one back.
	if authority.InScope(token, readback.ToolExplainRun) || authority.InScope(token, readback.ToolSubmitClaim) {
		p.Sub.Allow.Add(rpc.SubjectReceipts.For(name)+".>", rpc.SubjectSlots.For(name))
	}
	if !token.Narrowed() && (token.Role == readback.RoleAdmin || token.Role == readback.RoleReviewer) {
		p.Sub.Allow.Add(rpc.SubjectReceipts.For(">"), rpc.SubjectRejected.For(">"), rpc.SubjectDecisions.For(">"))
	}
	return p
}

// isSubjectToken reports whether name is one literal part of a subject. Any other name would widen its permissions.
func isSubjectToken(name string) bool {
	return name != "" && !strings.ContainsAny(name, ".*>") && !strings.ContainsFunc(name, unicode.IsSpace)
}
