package draft

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"github.com/readback/readback/contract"
)

const secretVariable = "READBACK_SECRET_"

// secrets takes the credentials out of a request as it was typed, and leaves references in their place.
type secrets struct {
	// service starts the names that it makes up.
	service string
	// values has every secret that is known, by name: those of the environment too.
	values map[string]string
	// toSet says what each made-up name must hold.
	toSet map[string]string
}

func newSecrets(origin string, environ []string) *secrets {
	s := &secrets{values: map[string]string{}, toSet: map[string]string{}}
	if u, err := url.Parse(origin); err == nil && net.ParseIP(u.Hostname()) == nil {
		domain, _ := publicsuffix.EffectiveTLDPlusOne(u.Hostname()) // localhost has none
		s.service, _, _ = strings.Cut(domain, ".")
	}
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(variable, secretVariable); ok && value != "" {
			s.values[name] = value
		}
	}
	return s
}

func reference(name string) string { return "${secret:" + name + "}" }

// known gives the reference to a secret that has this value, if there is one.
func (s *secrets) known(value string) string {
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		if s.values[name] == value {
			return reference(name)
		}
	}
	return ""
}

// keep gives the reference that stands for a value.
func (s *secrets) keep(value, word, holds string) string {
	if known := s.known(value); known != "" {
		return known
	}
	base := strings.ToUpper(cmp.Or(identifier(s.service+" "+word), "key"))
	name := base
	for n := 2; s.values[name] != ""; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	s.values[name], s.toSet[name] = value, holds
	return reference(name)
}

func (s *secrets) getenv(variable string) string {
	return s.values[strings.TrimPrefix(variable, secretVariable)]
}

func (s *secrets) notes() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(s.toSet)) {
		notes = append(notes, fmt.Sprintf("Set %s%s to %s.", secretVariable, name, s.toSet[name]))
	}
	return notes
}

var (
	// Every header is taken for a secret, but for these.
	publicHeader = regexp.MustCompile(`(?i)^(accept(-language)?|content-type|user-agent|prefer|.*-version)$`)
	scheme       = regexp.MustCompile(`(?i)^(bearer|basic|token|bot|apikey|api-key|key|ssws|oauth) +`)
	// onlyReferences is a header whose secret is a reference already.
	onlyReferences = regexp.MustCompile(`^([A-Za-z-]{1,20}[ =]){0,2}(\$\{secret:\w+\}|\{\w+\})$`)
)

// inLogin takes what stood before the @ of an address. A user with no password is a key.
func (s *secrets) inLogin(login string) basic {
	plain := func(text string) string {
		if value, err := url.PathUnescape(text); err == nil {
			return value
		}
		return text
	}
	hide := func(text, word string) string {
		if contract.IsSecret(text) {
			return text
		}
		return s.keep(plain(text), word, "the "+word+" in the address")
	}
	part := loginParts.FindStringSubmatch(login)
	switch user, password := part[1], part[2]; {
	case login == "":
		return basic{}
	case password == "":
		return basic{User: hide(user, "user")}
	case isOpaque(user) || s.known(plain(user)) != "":
		return basic{hide(user, "user"), hide(password, "password")}
	default:
		return basic{plain(user), hide(password, "password")}
	}
}

var loginParts = regexp.MustCompile(`(?s)^(\$\{secret:\w+\}|[^:]*):?(.*)$`)

// forAWS signs with the secrets that are named as AWS names its variables. scope is SERVICE/REGION.
func (s *secrets) forAWS(scope string) (aws, error) {
	if scope == "" {
		return aws{}, nil
	}
	service, region, ok := strings.Cut(scope, "/")
	if !ok {
		return aws{}, errors.New("write --aws as SERVICE/REGION, such as s3/us-east-1")
	}
	keys := aws{Service: service, Region: region, AccessKey: reference("AWS_ACCESS_KEY_ID"), SecretKey: reference("AWS_SECRET_ACCESS_KEY")}
	if s.values["AWS_SESSION_TOKEN"] != "" {
		keys.SessionToken = reference("AWS_SESSION_TOKEN")
	}
	return keys, nil
}

func (s *secrets) inHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New(`write a header as "Name: value"`)
		}
		name, value = http.CanonicalHeaderKey(name), strings.TrimSpace(value)
		switch word := scheme.FindString(value + " "); {
		case headers[name] != "":
			return nil, fmt.Errorf("the header %s is given twice", name)
		case len(word) >= len(value):
			return nil, fmt.Errorf("the header %s has no value; is a shell variable not set?", name)
		case publicHeader.MatchString(name), onlyReferences.MatchString(value):
			headers[name] = value
		case strings.Contains(value, "${secret:"):
			return nil, fmt.Errorf("the header %s has more than a secret's name; put its whole value in the secret", name)
		case word != "":
			headers[name] = word + s.keep(value[len(word):], "token", fmt.Sprintf("what follows %q in the header %s", strings.TrimSpace(word), name))
		default:
			headers[name] = s.keep(value, strings.TrimPrefix(name, "X-"), "the value of the header "+name)
		}
	}
	return headers, nil
}

var (
	secretName = regexp.MustCompile(`(?i)(key|token|secret|sig|signature|pass(wd|word|phrase|code)?|pwd?|psk|auth|authorization|bearer|cred(ential)?s?|jwt|session|sid|hmac|otp)[\d\[\]]*$` +
		`|^(code|appid|pin)$|(access|auth|session|security)[_-]?(code|id|pin)$`)
	// innerSecret is a password in another address, or a named secret among other text, as in ;token=… or {"key":"…"}.
	innerSecret = regexp.MustCompile(`(?i)://[^/@]*:[^/@]+@|(api_?key|token|secret|pass(wd|word|phrase)|pwd|sessionid)["']?[=:].`)
	// beforeSecret is a segment of a path that says what the next one is.
	beforeSecret = regexp.MustCompile(`(?i)^((api|access)[_-]?)?(key|token|secret|password)$`)
	// longWord could be a key if it is more than words: see isOpaque.
	longWord = regexp.MustCompile(`[A-Za-z0-9]{16,}|(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})`)
	word     = regexp.MustCompile(`^[A-Za-z]?[a-z]+([A-Z][a-z]{2,})*\d{0,4}$`)
)

// A text of minKey bytes in which letters and digits meet minSeams times could be a key too, however it is punctuated.
const minKey, minSeams = 16, 4

var seam = regexp.MustCompile(`[A-Za-z]\d|\d[A-Za-z]`)

// isOpaque reports whether a part of an address holds something that nobody would type, as a key does.
func isOpaque(text string) bool {
	return len(text) >= minKey && len(seam.FindAllString(text, minSeams)) == minSeams || slices.ContainsFunc(longWord.FindAllString(text, -1), func(run string) bool { return !word.MatchString(run) })
}

func holdsSecret(text string) bool { return isOpaque(text) || innerSecret.MatchString(text) }

// inAddress hides a part that is a known secret, is named like one or could be one. Params have their variables by now.
func (s *secrets) inAddress(a address) address {
	const orParam = ". If that is no secret, give it as a --param"
	segments := strings.Split(a.path, "/")
	for i, segment := range segments {
		named := i > 0 && i < len(segments)-1 && segment != "" && beforeSecret.MatchString(segments[i-1])
		value, err := url.PathUnescape(segment)
		if err != nil {
			value = segment
		}
		if known := s.known(value); known != "" {
			segments[i] = known
		} else if !strings.Contains(segment, "{") && (named || holdsSecret(value)) {
			segments[i] = s.keep(value, "path", fmt.Sprintf("segment %d of the address's path%s", i, orParam))
		}
	}
	a.path, a.query = strings.Join(segments, "/"), slices.Clone(a.query)
	for i, pair := range a.query {
		written, _, paired := strings.Cut(pair, "=")
		switch name, value := splitPair(pair); {
		case strings.Contains(pair, "{"):
		case !paired && (isOpaque(name) || s.known(name) != ""):
			a.query[i] = s.keep(name, "key", "the word in the address's query")
		case value != "" && (secretName.MatchString(name) || holdsSecret(value) || s.known(value) != ""):
			a.query[i] = written + "=" + s.keep(value, name, "the value of "+name+" in the address"+orParam)
		}
	}
	return a
}
