package document

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/PuerkitoBio/goquery"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// page is a parsed document: the tab's own, or a frame's.
type page struct {
	root *html.Node
	// base is what links are relative to.
	url, base *url.URL
	header    http.Header
	// atSignIn is set if the site led to an address for signing in.
	atSignIn bool
	// legible is set if its encoding is certain.
	legible bool
	// elements holds those outside templates, in document order.
	elements []*html.Node
	rules    []rule
	// lenient makes what may be shown count as visible, and bare everything.
	lenient, bare bool
	looks         map[*html.Node]look
	frames        map[*html.Node]*page
	ids           map[string]*html.Node
	labels        map[*html.Node][]*html.Node
}

func (t *tab) load(ctx context.Context, target *url.URL) (*page, error) {
	a, err := t.fetch(target, func(u *url.URL) (*answer, error) { return t.askFresh(ctx, u) })
	if err != nil {
		return nil, err
	}
	if a.url != target {
		t.job.Meter.Redirected(a.url.String())
	}
	if err := t.check(a); err != nil {
		return nil, err
	}
	return t.parse(ctx, a)
}

func (t *tab) parse(ctx context.Context, a *answer) (*page, error) {
	if err := t.job.Meter.Page(len(a.Body)); err != nil {
		return nil, err
	}
	kind := a.Header.Get("Content-Type")
	if !strings.Contains(strings.ToLower(kind), "html") {
		return nil, reading.Unresolvedf(readback.ReasonWrongType, "the site answered with %q instead of HTML; check the url", kind)
	}
	if len(a.Body) == 0 {
		return nil, incomplete("the document is empty")
	}
	if t.spec.Total != nil {
		a.framing = webpage.Counted
	}
	if err := webpage.CheckEnd(a.Body, a.framing); err != nil {
		return nil, err
	}
	name, certain := webpage.Encoding(a.Body, kind)
	encoding, _ := charset.Lookup(name)
	document, err := goquery.NewDocumentFromReader(transform.NewReader(bytes.NewReader(a.Body), unicode.BOMOverride(encoding.NewDecoder())))
	if err != nil {
		return nil, reading.Unresolvedf(readback.ReasonWrongType, "the document cannot be parsed: %v", err)
	}
	p := &page{
		root: document.Get(0), url: a.url, base: a.url, header: a.Header, atSignIn: t.leadsToSignIn(a.url), legible: certain,
		frames: map[*html.Node]*page{}, ids: map[string]*html.Node{}, labels: map[*html.Node][]*html.Node{},
	}
	p.index()
	return p, t.loadStyles(ctx, p)
}

func (p *page) index() {
	for n := range p.root.Descendants() {
		if n.Type != html.ElementNode {
			continue
		}
		p.elements = append(p.elements, n)
		if id := attr(n, "id"); id != "" && p.ids[id] == nil {
			p.ids[id] = n
		}
		switch {
		case n.Data == "template":
			n.FirstChild, n.LastChild = nil, nil
		case n.Data == "base" && p.base == p.url && has(n, "href"):
			if base, err := p.url.Parse(attr(n, "href")); err == nil {
				p.base = base
			}
		}
	}
	p.looks = make(map[*html.Node]look, len(p.elements))
	for _, n := range p.elements {
		if n.Data != "label" {
			continue
		}
		control := p.ids[attr(n, "for")]
		for inner := range n.Descendants() {
			if control == nil && !has(n, "for") && isControl(inner) && inputType(inner) != "hidden" {
				control = inner
			}
		}
		p.labels[control] = append(p.labels[control], n)
	}
}

// frame gives the page that a target's frame selectors lead to, and loads it if need be.
func (t *tab) frame(ctx context.Context, selectors []string) (*page, error) {
	p := t.top
	for _, selector := range selectors {
		owners := t.selectAll(p, p.root, selector, false)
		if len(owners) != 1 || owners[0].Data != "iframe" && owners[0].Data != "frame" {
			return nil, incomplete("the frame %s matches %d elements, and must match one frame", selector, len(owners))
		}
		if p.frames[owners[0]] == nil {
			inner, err := t.loadFrame(ctx, p, owners[0])
			if err != nil {
				return nil, err
			}
			p.frames[owners[0]] = inner
		}
		p = p.frames[owners[0]]
	}
	return p, nil
}

func (t *tab) loadFrame(ctx context.Context, p *page, owner *html.Node) (*page, error) {
	if text, inline := lookup(owner, "srcdoc"); inline {
		return t.parse(ctx, &answer{Answer: replies.Answer{Header: http.Header{"Content-Type": {"text/html; charset=utf-8"}}, Body: []byte(text)}, url: p.base, framing: webpage.Counted})
	}
	target, err := p.resolve(attr(owner, "src"))
	if err != nil {
		return nil, err
	}
	return t.load(ctx, target)
}

// resolve gives the document that a link or a frame leads to.
func (p *page) resolve(reference string) (*url.URL, error) {
	reference = strings.TrimSpace(reference)
	target, err := p.base.Parse(reference)
	if err != nil || reference == "" || reference[0] == '#' || target.Scheme != "http" && target.Scheme != "https" {
		return nil, incomplete("a link or frame leads to no document, so it needs render: true. It leads to %q", reference)
	}
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	return target, nil
}

func (p *page) anyFrame(is func(*page) bool) bool {
	for _, inner := range p.frames {
		if inner.anyFrame(is) {
			return true
		}
	}
	return is(p)
}

// asksForPassword leaves out a form for changing a password, which has several such fields.
func (p *page) asksForPassword() bool {
	fields := 0
	for _, n := range p.elements {
		if inputType(n) == "password" && p.visible(n) {
			fields++
		}
	}
	return fields == 1
}

var signInHeading = regexp.MustCompile(`(?i)^(please )?(sign|log)[ -]?[io]n\b`)

func (p *page) looksLikeSignIn() bool {
	for _, n := range p.elements {
		if n.Data == "h1" && p.visible(n) && signInHeading.MatchString(p.text(n)) {
			return true
		}
	}
	return p.atSignIn || p.asksForPassword()
}

func lookup(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func attr(n *html.Node, name string) string {
	value, _ := lookup(n, name)
	return value
}

func has(n *html.Node, name string) bool {
	_, found := lookup(n, name)
	return found
}

// closest gives n or its nearest ancestor that fits, or nil.
func closest(n *html.Node, fits func(*html.Node) bool) *html.Node {
	for n != nil && (n.Type != html.ElementNode || !fits(n)) {
		n = n.Parent
	}
	return n
}

func tagged(name string) func(*html.Node) bool {
	return func(n *html.Node) bool { return n.Data == name }
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
