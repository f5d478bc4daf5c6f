package secrets

import (
	"strings"

	"github.com/readback/readback"
)

const tokenPrefix = "rb_"

// Token gives the secret of a bearer token, which is "rb_NAME_RANDOM".
func Token(name, random string) string { return tokenPrefix + name + "_" + random }

// TokenName gives the name that a secret says it has.
func TokenName(secret string) (string, error) {
	end := strings.LastIndexByte(secret, '_')
	if !strings.HasPrefix(secret, tokenPrefix) || end <= len(tokenPrefix) {
		return "", readback.Unauthenticatedf("that is not a Readback token, which looks like rb_NAME_…")
	}
	return secret[len(tokenPrefix):end], nil
}
