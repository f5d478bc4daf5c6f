package bus

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
)

// What workers answer, as one queue group.
const (
	SubjectVerify  = "readback.internal.verify"
	SubjectPing    = "readback.internal.ping"
	QueueVerifiers = "verifiers"
)

// The prefixes of what workers ask.
const (
	SubjectEvidence = "readback.internal.evidence."
	SubjectVault    = "readback.internal.vault."
)

// replyPrefix is out of every agent's reach. The caller, a random part and the subject that was called follow it.
const replyPrefix = "readback.internal.reply."

// A user may have dots, which would let one user's pattern cover another's.
func caller(user string) string { return replyPrefix + "u" + hex.EncodeToString([]byte(user)) + "." }

// NewReply makes an address, which nobody can guess, for the reply to one call by a NATS user.
func NewReply(user, subject string) string { return caller(user) + rand.Text() + "." + subject }

// IsReply reports whether address is one for a call to subject. NATS does not check reply addresses,
// so a worker could otherwise have a server publish to the journal.
func IsReply(address, subject string) bool {
	return strings.HasPrefix(address, replyPrefix) && strings.HasSuffix(address, "."+subject)
}

// RepliesFor matches the replies to one user's calls.
func RepliesFor(user string) string { return caller(user) + ">" }

// RepliesTo matches the replies to anyone's calls to subject.
func RepliesTo(subject string) string { return replyPrefix + "*.*." + subject }
