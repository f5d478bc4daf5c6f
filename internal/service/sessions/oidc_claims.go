package sessions

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/readback/readback"
)

// longestName is not part of the pattern, where it would add 14 ms to every start of the program.
const longestName = 255

var personName = regexp.MustCompile(`^[^\p{C}]+$`)

// claims is all that a provider said of someone.
type claims struct {
	// sets has the ID token's claims, and then those of UserInfo if that was asked. The first that has a claim decides.
	sets []map[string]any
	// verifies is set if the provider's metadata says that it sends email_verified. Entra ID's does not.
	verifies bool
}

func (c claims) at(path string) any {
	for _, set := range c.sets {
		if value := claimAt(set, path); value != nil {
			return value
		}
	}
	return nil
}

// claimAt prefers a claim of that very name, since some providers name claims by URL.
func claimAt(claims map[string]any, path string) any {
	value, found := claims[path]
	if first, rest, nested := strings.Cut(path, "."); !found && nested {
		inner, _ := claims[first].(map[string]any)
		return claimAt(inner, rest)
	}
	return value
}

// emailVerified gives the provider's word on the address. xms_edov is Entra ID's, if the application asks for it.
// A provider that never says keeps its addresses as it does any other claim that names a person.
func (c claims) emailVerified() bool {
	email, verified := fmt.Sprint(c.at("email")), !c.verifies
	for _, set := range c.sets {
		for _, name := range []string{"email_verified", "xms_edov"} {
			switch word := set[name]; {
			case word == nil:
			case fmt.Sprint(word) != "true": // Cognito sends it as text
				return false
			case set["email"] == any(email):
				verified = true
			}
		}
	}
	return verified
}

// lacks reports whether more than these claims is needed to let someone in.
func (o OIDC) lacks(c claims) bool {
	return c.at(o.NameClaim) == nil || c.at(o.RoleClaim) == nil || o.NameClaim == "email" && !c.emailVerified()
}

func (o OIDC) person(c claims) (person, error) {
	p := person{Issuer: o.Issuer}
	if p.Name, _ = c.at(o.NameClaim).(string); !personName.MatchString(p.Name) || utf8.RuneCountInString(p.Name) > longestName {
		return person{}, readback.Problemf(http.StatusForbidden, "the provider gave no usable name in the %q claim", o.NameClaim)
	}
	if o.NameClaim == "email" && !c.emailVerified() {
		return person{}, readback.Problemf(http.StatusForbidden, "the provider has not verified your email address")
	}
	value := c.at(o.RoleClaim)
	values, _ := value.([]any)
	for _, group := range slices.Concat(o.Admins, o.Reviewers) {
		if value == any(group) || slices.Contains(values, any(group)) {
			p.Groups = append(p.Groups, group)
		}
	}
	return p, nil
}
