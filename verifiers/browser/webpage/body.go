package webpage

import (
	"bytes"
	"mime"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/charmap"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// Framing is what a reply's transport tells of its end.
type Framing uint8

// The framings, from the one that tells least.
const (
	// Unframed looks the same when it is cut short: a closed connection ends it, or nothing checked the end of its compression.
	Unframed Framing = iota
	// Streamed was ended on purpose, but perhaps by a server that had failed halfway.
	Streamed
	// Sized had its length stated before it was sent.
	Sized
	// Counted is a document whose rows must also add up to a total.
	Counted
)

// needEnds are the elements around rows and values whose end tag HTML does not let a document leave out.
var needEnds = strings.Fields("a article b details div dl form main ol script section span table time ul")

// CheckEnd refuses a document that is not known to have arrived to its end.
func CheckEnd(body []byte, framing Framing) error {
	tail := bytes.TrimSpace(body)
	if tail = bytes.ToLower(tail[max(len(tail)-len("</html>"), 0):]); string(tail) == "</html>" || string(tail) == "</body>" {
		return nil
	}
	opened, unclosed := false, 0
	tokens := html.NewTokenizer(bytes.NewReader(body))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		name, _ := tokens.TagName()
		switch outer := string(name) == "html" || string(name) == "body"; {
		case outer && kind == html.EndTagToken:
			return nil
		case string(name) == "body":
			opened = true
		case kind == html.StartTagToken && slices.Contains(needEnds, string(name)):
			unclosed++
		case kind == html.EndTagToken && slices.Contains(needEnds, string(name)):
			unclosed--
		}
	}
	// The tokenizer keeps back a tag that never ends.
	halfway := unclosed > 0 || len(tokens.Raw()) > 0
	if framing == Unframed || opened && (halfway || framing < Counted) || framing == Streamed && halfway {
		return reading.Unresolvedf(readback.ReasonIncomplete, "the document may be cut off: it has no </body> or </html>, and nothing else shows that this is its end; if the site leaves those out, give a total")
	}
	return nil
}

var metaCharset = regexp.MustCompile(`(?i)<meta\b[^>]*\bcharset\s*=\s*["']?\s*([\w:.-]+)|^<\?xml[^>]*\bencoding=["']([\w-]+)`)

// UTF8 is the name that [Encoding] gives that encoding.
const UTF8 = "utf-8"

// Encoding names a document's encoding, and says whether that is certain. It is not if the document
// states none and is no UTF-8, or states one that its bytes belie.
func Encoding(body []byte, contentType string) (name string, certain bool) {
	if _, name, marked := charset.DetermineEncoding(body[:min(len(body), len("\uFEFF"))], ""); marked {
		return name, true
	}
	_, params, _ := mime.ParseMediaType(contentType) // A type that cannot be read states nothing.
	if _, name = charset.Lookup(params["charset"]); name == "" {
		if m := metaCharset.FindSubmatch(body); m != nil {
			_, name = charset.Lookup(string(m[1]) + string(m[2]))
		}
	}
	switch valid := utf8.Valid(body); {
	case name == "" && valid, name == UTF8:
		return UTF8, true
	case name == "":
		return "windows-1252", false
	default:
		// Text in an older encoding is next to never valid UTF-8 by chance.
		return name, !valid || IsASCII(string(body))
	}
}

// LooksMisread finds UTF-8 that was read as windows-1252, such as "PayÃ©".
func LooksMisread(text string) bool {
	sent, err := charmap.Windows1252.NewEncoder().String(Seamless(text))
	return err == nil && !IsASCII(sent) && utf8.ValidString(sent)
}

// Illegible refuses a text that depends on an encoding which is not certain.
func Illegible(text string) error {
	return reading.Unresolvedf(readback.ReasonWrongType,
		"the page states no encoding, or one that does not fit its bytes, so this text may be misread: %q", Seamless(text))
}

// IsASCII reports whether a text reads the same in all the usual encodings.
func IsASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && string(r) != Seam })
}
