package verifiers

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"io"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// Redacted stands in evidence where a source repeated a secret.
	Redacted = "[redacted]"
	// stubLength is the shortest beginning of a secret that is taken for a shortened quote of it.
	stubLength = 8
)

var percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)

// scrubber finds secrets in the spellings in which they are sent and echoed.
// It may learn more while it is in use.
type scrubber struct {
	mu        sync.Mutex
	spellings []string
}

func (s *scrubber) known() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spellings
}

func (s *scrubber) learn(secret string) {
	// HTTP trims header values, so this is the part that every echo holds.
	if secret = strings.TrimSpace(secret); secret == "" {
		return
	}
	query := url.QueryEscape(secret)
	s.add(secret, base64.RawStdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)))
	if query == secret {
		return // nothing in it is ever escaped
	}
	forHTML, _ := json.Marshal(secret) // text always encodes
	s.add(query, percentEscape.ReplaceAllStringFunc(query, strings.ToLower), strings.ReplaceAll(query, "+", "%20"), url.PathEscape(secret), (&url.URL{Path: secret}).EscapedPath(),
		html.EscapeString(secret), unquoted(strconv.Quote(secret)), unquoted(string(forHTML)),
		inJSON(secret), strings.ReplaceAll(inJSON(secret), "/", `\/`))
}

func (s *scrubber) add(spellings ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spelling := range spellings {
		if !slices.Contains(s.spellings, spelling) {
			s.spellings = append(s.spellings, spelling)
		}
	}
}

func unquoted(quoted string) string { return quoted[1 : len(quoted)-1] }

// inJSON spells text as it stands inside a canonical JSON string.
func inJSON(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced, as in any JSON that echoes it
	return unquoted(string(quoted))
}

// appearIn reports whether canonical JSON holds a secret.
func (s *scrubber) appearIn(value json.RawMessage) bool {
	return slices.ContainsFunc(s.known(), func(spelling string) bool { return bytes.Contains(value, []byte(inJSON(spelling))) })
}

// scrubText hides secrets in a message, even where it quotes only their beginning.
func (s *scrubber) scrubText(text string) string { return s.hide(text, stubLength) }

// hide replaces each stretch of text that is a spelling, or at least stub bytes of one's
// beginning. All are marked before any is replaced, as they may overlap.
func (s *scrubber) hide(text string, stub int) string {
	var hidden []bool
	for _, spelling := range s.known() {
		head := spelling[:min(stub, len(spelling))]
		for at := 0; ; at++ {
			found := strings.Index(text[at:], head)
			if found < 0 {
				break
			}
			if hidden == nil {
				hidden = make([]bool, len(text))
			}
			at += found
			for i := 0; i < len(spelling) && at+i < len(text) && text[at+i] == spelling[i]; i++ {
				hidden[at+i] = true
			}
		}
	}
	if hidden == nil {
		return text
	}
	var out strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(Redacted)
		}
	}
	return out.String()
}

// scrubJSON hides whole secrets in names, strings and numbers. It fails if two names become one.
func (s *scrubber) scrubJSON(value json.RawMessage) (json.RawMessage, error) {
	var out bytes.Buffer
	in, encoder := jsontext.NewDecoder(bytes.NewReader(value)), jsontext.NewEncoder(&out)
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		} else if err != nil {
			return nil, err
		}
		if kind := token.Kind(); kind == '"' || kind == '0' {
			text := token.String()
			if clean := s.hide(text, math.MaxInt); clean != text {
				token = jsontext.String(clean)
			}
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}
