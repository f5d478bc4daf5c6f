// Package subjects names the NATS subjects that servers share with workers, so that a worker's permissions
// and its code cannot drift apart.
package subjects

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
)

// What workers answer, as one queue group.
const (
	Verify    = "readback.internal.verify"
	Ping      = "readback.internal.ping"
	Verifiers = "verifiers"
)

// The prefixes of what workers ask.
const (
	Evidence = "readback.internal.evidence."
	Vault    = "readback.internal.vault."
)

// reply is out of every agent's reach. The caller, a random part and the subject that was called follow it.
const reply = "readback.internal.reply."

// A user may have dots, which would let one user's pattern cover another's.
func caller(user string) string { return reply + "u" + hex.EncodeToString([]byte(user)) + "." }

// NewReply makes an address, which nobody can guess, for the reply to one call by a NATS user.
func NewReply(user, subject string) string { return caller(user) + rand.Text() + "." + subject }

// IsReply reports whether address is one for a call to subject. NATS does not check reply addresses,
// so a worker could otherwise have a server publish to the journal.
func IsReply(address, subject string) bool {
	return strings.HasPrefix(address, reply) && strings.HasSuffix(address, "."+subject)
}

// RepliesFor matches the replies to one user's calls.
func RepliesFor(user string) string { return caller(user) + ">" }

// RepliesTo matches the replies to anyone's calls to subject.
func RepliesTo(subject string) string { return reply + "*.*." + subject }
