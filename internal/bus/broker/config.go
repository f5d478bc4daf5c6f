package broker

import "fmt"

const (
	// ServiceUser is the NATS user of Readback's own processes. The dot keeps it apart from every token's name.
	ServiceUser = "readback.service"
	// MaxPayload is the largest message, in bytes.
	MaxPayload = 8 << 20

	subjectSettings    = "readback.internal.nats.settings"
	account            = "READBACK"
	authTimeoutSeconds = 5
)

// ServerConfig returns the configuration that a nats-server needs to serve Readback. The issuer is the public key of
// the pair given to [Authorize]. The password is that of [ServiceUser], plain or as a bcrypt hash.
func ServerConfig(issuer, servicePassword string) string {
	return fmt.Sprintf(`max_payload: %[1]d

jetstream {
  # Without this, a power cut loses up to two minutes of acknowledged records.
  sync_interval: always
}

accounts {
  %[2]s {
    jetstream: enabled
    users: [{user: %[3]q, password: %[4]q}]
    # Lets Readback see that every node syncs.
    imports: [{service: {account: "$SYS", subject: "$SYS.REQ.SERVER.PING.VARZ"}, to: %[7]q}]
  }
  "$SYS" {
    exports: [{service: "$SYS.REQ.SERVER.PING.VARZ", response_type: stream, accounts: [%[2]s]}]
  }
}

# Readback decides who else may connect, and to which subjects.
authorization {
  timeout: %[5]d
  auth_callout {
    issuer: %[6]q
    account: %[2]s
    auth_users: [%[3]q]
  }
}
`, MaxPayload, account, ServiceUser, servicePassword, authTimeoutSeconds, issuer, subjectSettings)
}
