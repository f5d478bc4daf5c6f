package login

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes that a storage-state file may have.
const MaxSize = 1 << 20

// lastExpiry is the end of the year 9999, past which Playwright refuses a cookie.
const lastExpiry = 253402300799

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

	errShape = errors.New(`it is not a Playwright storage state, which starts with { and has "cookies" and "origins"`)
)

// CheckName refuses a name that a login cannot have.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("a login's name is up to 100 letters, digits, dots, dashes and underscores, and starts with a letter or digit; %.120q is not", name)
	}
	return nil
}

// Parse reads a storage-state file. Its errors quote no value, as any may be a secret.
func Parse(data []byte) (s State, _ error) {
	if len(data) > MaxSize {
		return s, fmt.Errorf("the storage state is over the limit of %d MiB", MaxSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return s, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return s, errShape
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return State{}, describe(err, text)
	}
	if s.Cookies == nil && s.Origins == nil {
		return s, errShape
	}
	return s, s.settle()
}

func describe(err error, text []byte) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: the storage state is not valid JSON: %w", line(syntax.ByteOffset), syntax.Err)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("line %d: %.100s has the wrong type for a Playwright storage state", line(semantic.ByteOffset), semantic.JSONPointer)
	}
	return errShape
}

// settle fills in what a browser would assume, and refuses what it could not load.
func (s *State) settle() error {
	stored := len(s.Cookies) > 0
	for i := range s.Cookies {
		if err := s.Cookies[i].settle(); err != nil {
			return fmt.Errorf("cookie %d (%.60q): %w", i+1, s.Cookies[i].Name, err)
		}
	}
	for i := range s.Origins {
		o := &s.Origins[i]
		if o.Origin = strings.TrimSuffix(o.Origin, "/"); hostOf(o.Origin) == "" {
			return fmt.Errorf(`origin %d: "origin" must look like https://portal.example`, i+1)
		}
		stored = stored || len(o.LocalStorage) > 0 || o.IndexedDB != nil
	}
	if !stored {
		return errors.New("the storage state has no cookies and no storage, so nobody is signed in")
	}
	return nil
}

func (c *Cookie) settle() error {
	if c.Path == "" {
		c.Path = "/"
	}
	if c.Expires == 0 {
		c.Expires = -1
	}
	if c.SameSite == "" {
		c.SameSite = "Lax"
	}
	switch {
	case c.Name == "" && c.Value == "":
		return errors.New(`it has no "name" and no "value"`)
	case strings.ContainsAny(c.Name+c.Value, ";\r\n\x00"):
		return errors.New("its name or value has a semicolon, a line break or a NUL")
	case strings.Trim(c.Domain, ".") == "" || strings.ContainsAny(c.Domain, "/ \t\r\n"):
		return errors.New(`"domain" must be a host name, such as portal.example`)
	case c.Path[0] != '/':
		return errors.New(`"path" must start with a slash`)
	case c.Expires != -1 && (c.Expires < 0 || c.Expires > lastExpiry):
		return errors.New(`"expires" must be Unix seconds, or -1 for a session cookie`)
	case !slices.Contains([]string{"Strict", "Lax", "None"}, c.SameSite):
		return errors.New(`"sameSite" must be Strict, Lax or None`)
	}
	return nil
}

// hostOf gives the host of a web origin, and nothing for any other text.
func hostOf(origin string) string {
	u, err := url.Parse(origin)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || origin != u.Scheme+"://"+u.Host {
		return ""
	}
	return u.Hostname()
}
