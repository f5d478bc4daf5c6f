package otlp

import (
	"slices"
	"strings"
	"unicode"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/lineage/prov"
)

const (
	// elided stands for the words of a phrase that were dropped.
	elided = "…"
	// A longer phrase is a sentence or a statement, and not the name of an operation.
	maxPhraseWords = 4
	// maxDigits fits sha256 and an HTTP status, and no id.
	maxDigits = 3
	maxPart   = 64
)

// keptName gives what may be stored of a span's name. Kept has the attributes that are stored beside it.
//
// A name without a space may be a tool's, and [contract.Contract.Resembles] judges it as it is stored.
// So it stays whole, or says what it lost, and no phrase is ever cut down to one.
func keptName(name string, sent attributes, kept *prov.Span) string {
	first, rest, isPhrase := strings.Cut(name, " ")
	if !isPhrase {
		if word, ok := identifier(name); ok && word == name || len(name) <= maxSpanName && stored(name, sent, kept) {
			return name
		} else if ok {
			return word
		}
		return contract.DroppedName
	}
	word, ok := identifier(first)
	if !ok {
		return elided
	}
	if word == first && stored(rest, sent, kept) {
		return clip(name, maxSpanName)
	}
	// After a command, such as GET or SELECT, come its arguments.
	plain := strings.Count(rest, " ") < maxPhraseWords-1 && strings.ContainsFunc(first, unicode.IsLower)
	words := []string{word}
	for next := range strings.SplitSeq(rest, " ") {
		if next == "" {
			continue
		}
		if len(words) < maxPhraseWords && (stored(next, sent, kept) || plain && isPlainWord(next)) {
			words = append(words, next)
			continue
		}
		words = append(words, elidedTarget(next, kept))
		break
	}
	if len(words) == 1 {
		return word + " "
	}
	return clip(strings.Join(words, " "), maxSpanName)
}

// elidedTarget stands for the rest of a phrase. Where that begins with an address, it is the route or the host.
func elidedTarget(word string, kept *prov.Span) string {
	host := origin(word)
	if host == "" && word[0] != '/' {
		return elided
	}
	for _, name := range routeNames {
		if route := kept.Attributes[name]; route != "" {
			return route
		}
	}
	return host + "/" + elided
}

// stored reports whether the span keeps the text anyway, as an attribute or an effect.
func stored(text string, sent attributes, kept *prov.Span) bool {
	for i := range sent {
		if sent[i].str == text && kept.Attributes[sent[i].key] == text {
			return true
		}
	}
	return text == kept.Effect || slices.Contains(kept.OtherEffects, text)
}

func isPlainWord(word string) bool {
	clean, ok := identifier(word)
	return ok && clean == word && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) && r != '_' && r != '-' })
}

// identifier accepts a name as programmers write one, such as pay.Refunds/Create or turn-2, and takes the ids out of it.
func identifier(word string) (_ string, ok bool) {
	digits, slashes := 0, 0
	for i, r := range word {
		switch {
		case 'a' <= r && r <= 'z', r == '_', r == '.', r == '-', unicode.IsLetter(r):
		case isDigit(r):
			digits++
		case r == '/':
			if slashes++; i == 0 || slashes > 1 {
				return "", false
			}
		case !strings.ContainsRune(":#$<>()[],", r):
			return "", false
		}
	}
	if len(word) > maxSpanName {
		return "", false
	}
	var clean strings.Builder
	done := 0
	for at := 0; at < len(word); {
		end := len(word)
		if n := strings.IndexFunc(word[at:], separates); n >= 0 {
			end = at + n
		}
		part := word[at:end]
		switch from := idIn(part, digits); {
		case from >= 0:
			clean.WriteString(word[done : at+from])
			clean.WriteString(contract.DroppedID)
			done = end
		case !isWords(part):
			return "", false
		}
		at = end + 1 // a separator is one byte
	}
	if done == 0 {
		return word, true
	}
	clean.WriteString(word[done:])
	return clean.String(), clean.Len() <= maxSpanName
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func separates(r rune) bool { return r < 'A' && !isDigit(r) || r == '_' || r == '[' || r == ']' }

// idIn gives where an id begins that runs to the end of a part, or -1. Digits is how many the whole name has.
func idIn(part string, digits int) int {
	if digits <= maxDigits {
		return -1
	}
	switch from := strings.IndexFunc(part, isDigit); {
	case from < 0:
		return -1
	case strings.TrimFunc(part[from:], isDigit) == "" && len(part)-from > maxDigits && isWords(part[:from]):
		return from
	case strings.Trim(part, "0123456789abcdef") == "", strings.Trim(part, "0123456789ABCDEF") == "":
		return 0
	}
	return -1
}

// isWords tells listV2Items from a random token, which has more digits or is long with few small letters.
func isWords(part string) bool {
	const short = 15
	digits, numbers, upper, afterDigit := 0, 0, 0, false
	for _, r := range part {
		if isDigit(r) {
			if digits++; !afterDigit {
				numbers++
			}
		} else if r < 'a' {
			upper++
		}
		afterDigit = isDigit(r)
	}
	return len(part) <= maxPart && digits <= maxDigits && numbers <= 1 && (len(part) <= short || (upper+digits)*3 <= len(part))
}

// errorType keeps the name of a type, such as *url.Error or Python's <class 'KeyError'>, and no message after it.
func errorType(text string) string {
	text = strings.TrimSpace(text)
	if name, ok := strings.CutPrefix(text, "<class '"); ok {
		text = strings.TrimSuffix(name, "'>")
	}
	if end := strings.IndexFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`("'{=`, r) }); end >= 0 {
		text = text[:end] + " " + elided
	}
	if strings.Contains(text, "@") || strings.Contains(text, "://") || strings.HasPrefix(text, "/") {
		return elided
	}
	return strings.TrimSpace(text)
}

// origin gives a URL's scheme and host, or "" for other text. It does not parse, as a malformed URL has a host too.
func origin(url string) string {
	scheme, rest, isURL := strings.Cut(url, "://")
	if !isURL || strings.ContainsFunc(scheme, func(r rune) bool { return !unicode.IsLetter(r) && r != '+' }) {
		return ""
	}
	if end := strings.IndexAny(rest, `/?#;\ `); end >= 0 {
		// With a slash in its password, what looks like the host is the login.
		if login := rest[:end]; strings.Contains(rest[end:], "@") && !strings.Contains(login, "@") && strings.Contains(login, ":") {
			return scheme + "://"
		}
		rest = rest[:end]
	}
	return scheme + "://" + rest[strings.LastIndexByte(rest, '@')+1:]
}

// route takes the ids out of a route's template, as some frameworks give the path itself where no route matched.
func route(template string) string {
	if end := strings.IndexAny(template, "?#"); end >= 0 {
		template = template[:end]
	}
	segments := strings.Split(template, "/")
	for i, segment := range segments {
		name := strings.Trim(segment, "{}[]*")
		if clean, ok := identifier(name); !ok || clean != name {
			segments[i] = contract.DroppedID
		}
	}
	return strings.Join(segments, "/")
}
