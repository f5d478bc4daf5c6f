package secrets

import (
	"crypto/rand"
	"encoding/hex"
)

// RandomHex gives so many random bytes, in hexadecimal.
func RandomHex(bytes int) string {
	b := make([]byte, bytes)
	rand.Read(b)
	return hex.EncodeToString(b)
}
