package contract

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback/contract/expr"
)

// URLTemplate is the part of RFC 6570 that cannot change an origin or climb a path. Libraries for
// it drop a null variable silently, and do not say which part of a URL a value lands in.
type URLTemplate struct {
	origin string
	parts  []urlPart
	// route follows the "#" of a page's address.
	route []urlPart
}

type urlPart struct {
	Part
	operator  string
	variables []urlVariable
}

type urlVariable struct {
	name    string
	explode bool
	// prefix is how many characters are kept; 0 keeps all.
	prefix int
}

// expansion is how an operator writes its values.
type expansion struct {
	first, separator string
	named            bool
}

var expansions = map[string]expansion{
	"": {"", ",", false}, ".": {".", ".", false}, "/": {"/", "/", false},
	";": {";", ";", true}, "?": {"?", "&", true}, "&": {"&", "&", true},
}

var (
	originPrefix  = regexp.MustCompile(`^((?i:https?)://[^/?#{}$\s]+)($|[/?]|\{[/?])`)
	variableSpec  = regexp.MustCompile(`^(\w+)(?:(\*)|:([1-9]\d{0,3}))?$`)
	unsafeLiteral = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^\w.~:/?\[\]@!$&'()*+,;=-]`)
	// dotSegment also finds what a server may turn into one, by decoding or by dropping a ";" suffix.
	dotSegment = regexp.MustCompile(`(?i)(/|\\|%(25)*2f|%(25)*5c)(\.|%(25)*2e){1,2}($|/|\\|;|%(25)*(2f|5c|3b|3f|23|[01][0-9a-f]|20))`)
)

const maxURLSize = 64 << 10

// URL compiles an address. It gives nil if that is refused.
func (sc *Compiler) URL(text string, p Place) *URLTemplate {
	t, err := parseURL(text, &sc.names)
	sc.report(p, err)
	return t
}

// PageURL is [Compiler.URL] for an address that may have a route after "#", which a page's scripts read.
func (sc *Compiler) PageURL(text string, p Place) *URLTemplate {
	address, route, routed := strings.Cut(text, "#")
	if !routed || strings.HasSuffix(address, "{") {
		return sc.URL(text, p)
	}
	t := sc.URL(address, p)
	if t != nil {
		var err error
		t.route, err = parseURLParts(route, &sc.names)
		sc.report(p, err)
	}
	return t
}

// Origin gives the scheme and host, as they were written.
func (t *URLTemplate) Origin() string { return t.origin }

// HasDotSegment reports whether a server may take a part of a path for "." or "..".
func HasDotSegment(path string) bool { return dotSegment.MatchString(path) }

func parseURL(text string, names *templateNames) (*URLTemplate, error) {
	match := originPrefix.FindStringSubmatch(text)
	switch {
	case text == "":
		return nil, errors.New("is missing")
	case len(text) > maxURLSize:
		return nil, fmt.Errorf("is longer than %d bytes", maxURLSize)
	case match == nil:
		return nil, errors.New("must start with http:// or https:// and a host, written out or as ${address:NAME}: variables and secrets may only follow the first / or ?")
	case strings.Contains(match[1], "@"):
		return nil, errors.New("holds a user name or password; send them in a header, as ${secret:NAME}")
	}
	t := &URLTemplate{origin: match[1]}
	if origin, err := url.Parse(t.origin); err != nil || origin.Hostname() == "" {
		return nil, fmt.Errorf("has the invalid host or port %q", t.origin)
	}
	if path, _, _ := strings.Cut(text[len(t.origin):], "?"); dotSegment.MatchString(path) {
		return nil, errors.New(`has "." or ".." in its path`)
	}
	var err error
	if t.parts, err = parseURLParts(text[len(t.origin):], names); err != nil {
		return nil, err
	}
	return t, nil
}

func parseURLParts(text string, names *templateNames) ([]urlPart, error) {
	parts, err := cut(text, urlMarks, names)
	if err != nil {
		return nil, err
	}
	parsed := make([]urlPart, len(parts))
	for i, p := range parts {
		if parsed[i], err = parseURLPart(p, names); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func parseURLPart(p Part, names *templateNames) (urlPart, error) {
	parsed := urlPart{Part: p}
	switch {
	case strings.ContainsAny(p.Literal, "{}"):
		return parsed, errors.New("has a brace without a variable or a partner; write a literal one as %7B or %7D")
	case strings.Contains(p.Literal, "#"):
		return parsed, errors.New(`has a "#", and what follows that is never sent; write a literal one as %23`)
	case p.Variable == "":
		parsed.Literal = unsafeLiteral.ReplaceAllStringFunc(p.Literal, func(match string) string {
			if len(match) == len("%00") && match[0] == '%' {
				return match
			}
			return escape(match)
		})
		return parsed, nil
	case p.Variable[0] == '+' || p.Variable[0] == '#':
		return parsed, fmt.Errorf("has {%s}, whose value would not be escaped; use {%s}, or {/%[2]s*} with a list of segments", p.Variable, p.Variable[1:])
	}
	if _, ok := expansions[p.Variable[:1]]; ok {
		parsed.operator = p.Variable[:1]
	}
	for spec := range strings.SplitSeq(p.Variable[len(parsed.operator):], ",") {
		match := variableSpec.FindStringSubmatch(strings.TrimSpace(spec))
		if match == nil {
			return parsed, fmt.Errorf("has {%s}, but only names of params and vars may stand in braces, as in {order}", p.Variable)
		}
		if err := names.use(match[1]); err != nil {
			return parsed, err
		}
		prefix, _ := strconv.Atoi(match[3])
		parsed.variables = append(parsed.variables, urlVariable{match[1], match[2] != "", prefix})
	}
	return parsed, nil
}

// escape leaves only unreserved characters as they are.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// Expand fills in a read's variables. An address that may hold secrets goes through [Read.Request].
func (t *URLTemplate) Expand(read *Read) (*url.URL, error) {
	address, err := t.expand(bindings{read: read})
	if err != nil {
		return nil, err
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, NotSent("%s is not a valid URL", address)
	}
	return parsed, nil
}

func (t *URLTemplate) expand(values bindings) (string, error) {
	rest, err := expandParts(t.parts, values)
	if err != nil {
		return "", err
	}
	// Without this, an expression that came to nothing would let what follows it run on into the host.
	if rest != "" && rest[0] != '/' && rest[0] != '?' {
		rest = "/" + rest
	}
	route, err := expandParts(t.route, values)
	if err != nil {
		return "", err
	}
	if climbsPath(rest) || climbsPath(route) {
		return "", NotSent(`a value would put "." or ".." into the URL's path`)
	}
	if route != "" {
		rest += "#" + route
	}
	return t.origin + rest, nil
}

func climbsPath(rest string) bool {
	path, _, _ := strings.Cut(rest, "?")
	return strings.ContainsAny(path, ".%") && dotSegment.MatchString(path)
}

func expandParts(parts []urlPart, values bindings) (string, error) {
	rest := ""
	for _, p := range parts {
		terms, err := p.terms(values)
		if err != nil {
			return "", err
		}
		how := expansions[p.operator]
		// Whichever of ? and & was written, the query gets one start.
		if how.separator == "&" {
			how.first = "?"
			if strings.Contains(rest, "?") {
				how.first = "&"
			}
		}
		if len(terms) > 0 {
			rest += how.first + strings.Join(terms, how.separator)
		}
		if len(rest) > maxURLSize {
			return "", NotSent("the URL would be longer than %d bytes", maxURLSize)
		}
	}
	return rest, nil
}

// terms gives the escaped pieces of a part, to be joined by its operator's separator.
func (p urlPart) terms(values bindings) ([]string, error) {
	switch {
	case p.Secret != "" && values.secrets == nil:
		return []string{"${secret:" + p.Secret + "}"}, nil
	case p.Secret != "":
		return []string{escape(values.secrets[p.Secret])}, nil
	case p.Variable == "":
		return []string{p.Literal}, nil
	}
	var terms []string
	for _, variable := range p.variables {
		texts, err := variable.texts(values)
		if err != nil {
			return nil, err
		}
		if !variable.explode && len(texts) > 1 {
			texts = []string{strings.Join(texts, ",")}
		}
		for _, text := range texts {
			if expansions[p.operator].named {
				text = variable.name + "=" + text
			}
			terms = append(terms, text)
		}
	}
	return terms, nil
}

func (v urlVariable) texts(values bindings) ([]string, error) {
	value, err := values.variable(v.name)
	if err != nil || value == nil {
		return nil, err
	}
	var texts []string
	for _, item := range expr.RowsOf(value) {
		text, err := scalarText(v.name, item)
		if err != nil {
			return nil, err
		}
		if v.prefix > 0 {
			runes := []rune(text)
			if text = string(runes[:min(v.prefix, len(runes))]); isBlank(types.String(text)) {
				return nil, NotSent("the variable %s starts with blanks", v.name)
			}
		}
		texts = append(texts, escape(text))
	}
	return texts, nil
}

// withParam sets one query parameter, and leaves the others as they were written.
func withParam(address, name, value string) string {
	base, query, _ := strings.Cut(address, "?")
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		return pair == "" || key == name
	})
	return base + "?" + strings.Join(append(pairs, escape(name)+"="+escape(value)), "&")
}
