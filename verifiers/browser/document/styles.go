package document

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

const (
	// sheetLife is how long a linked style sheet is used before it is fetched again.
	sheetLife = time.Minute
	maxSheets = 64
)

// A rule sets display or visibility. Its selector is nil in a style attribute.
type rule struct {
	selector        cascadia.Sel
	property, value string
	important       bool
	// conditional marks a rule that holds only in some windows or browsers.
	conditional bool
}

type sheetKey struct{ login, url string }

type keptSheet struct {
	rules   []rule
	fetched time.Time
}

var (
	cssComment = regexp.MustCompile(`(?s)/\*.*?\*/`)
	// alwaysApplies matches the groups of rules that do not depend on a window's size or on the device.
	alwaysApplies = regexp.MustCompile(`(?i)^@(layer\b.*|media\s*(only )?(screen|all)?)$`)
	mayApply      = regexp.MustCompile(`(?i)^@(media|supports|container|scope)\b`)
	neverApplies  = regexp.MustCompile(`(?i)^@media\s*(only )?(print|speech)\b[^,]*$`)
)

func (t *tab) loadStyles(ctx context.Context, p *page) error {
	linked := 0
	for _, n := range p.elements {
		if n.Data != "style" && n.Data != "link" {
			continue
		}
		media, first := "@media "+attr(n, "media"), len(p.rules)
		if neverApplies.MatchString(media) {
			continue
		}
		if n.FirstChild != nil {
			p.rules = append(p.rules, parseSheet(n.FirstChild.Data)...)
		} else if strings.EqualFold(attr(n, "rel"), "stylesheet") {
			if linked++; linked > maxSheets {
				return incomplete("the page links more than %d style sheets, so it needs render: true", maxSheets)
			}
			rules, err := t.linkedSheet(ctx, p, attr(n, "href"))
			if err != nil {
				return err
			}
			p.rules = append(p.rules, rules...)
		}
		if !alwaysApplies.MatchString(media) {
			for i := first; i < len(p.rules); i++ {
				p.rules[i].conditional = true
			}
		}
	}
	slices.SortStableFunc(p.rules, func(a, b rule) int {
		x, y := a.selector.Specificity(), b.selector.Specificity()
		return slices.Compare(x[:], y[:])
	})
	return nil
}

func (t *tab) linkedSheet(ctx context.Context, p *page, href string) ([]rule, error) {
	target, err := p.resolve(href)
	if err != nil {
		return nil, nil //nolint:nilerr // A browser passes over such a link too.
	}
	if !t.spec.Allows(http.MethodGet, target) {
		t.job.Meter.Block("GET " + withoutQuery(target))
		return nil, nil
	}
	key := sheetKey{t.spec.Login, target.String()}
	if kept, ok := t.sheets.Get(key); ok && t.clock.Since(kept.fetched) < sheetLife {
		return kept.rules, nil
	}
	a, err := t.fetch(target, func(u *url.URL) (*answer, error) { return t.exchange(ctx, u, "text/css") })
	if err != nil || a.Status == http.StatusNotFound {
		return nil, err
	}
	if err := t.check(a); err != nil {
		return nil, err
	}
	rules := parseSheet(string(a.Body))
	t.sheets.Add(key, keptSheet{rules, t.clock.Now()})
	return rules, nil
}

// parseSheet keeps the rules that say whether an element is shown.
func parseSheet(css string) (rules []rule) {
	css = cssComment.ReplaceAllString(css, "")
	// skipped counts the open blocks from the first that is nested or has no bearing on a screen.
	var selectors string
	// groups says of each open at-rule whether it is conditional.
	var groups []bool
	for skipped := 0; ; {
		i := strings.IndexAny(css, "{}")
		if i < 0 {
			return rules
		}
		text, opens := css[:i], css[i] == '{'
		css = css[i+1:]
		head := strings.TrimSpace(text[strings.LastIndex(text, ";")+1:])
		switch {
		case opens && (skipped > 0 || selectors != "" || strings.HasPrefix(head, "@") && !alwaysApplies.MatchString(head) && !mayApply.MatchString(head) || neverApplies.MatchString(head)):
			skipped++
		case opens && !strings.HasPrefix(head, "@"):
			selectors = head
		case opens:
			groups = append(groups, !alwaysApplies.MatchString(head))
		case skipped > 0:
			skipped--
		case selectors == "":
			groups = groups[:max(len(groups)-1, 0)]
		default:
			for _, r := range parseDeclarations(text) {
				r.conditional = slices.Contains(groups, true)
				group, _ := cascadia.ParseGroupWithPseudoElements(selectors) // one that cannot be read selects nothing
				for _, r.selector = range group {
					if r.selector.PseudoElement() == "" {
						rules = append(rules, r)
					}
				}
			}
			selectors = ""
		}
	}
}

func parseDeclarations(text string) (rules []rule) {
	for declaration := range strings.SplitSeq(strings.ToLower(text), ";") {
		property, value, _ := strings.Cut(declaration, ":")
		if property = strings.TrimSpace(property); property == "display" || property == "visibility" {
			value, _, important := strings.Cut(value, "!")
			rules = append(rules, rule{property: property, value: strings.TrimSpace(value), important: important})
		}
	}
	return rules
}

// look is how an element is shown. A gone element takes its descendants with it; those of an invisible one may show.
// It is doubtful if a conditional rule could turn that round.
type look struct{ gone, invisible, block, doubtful bool }

// outranks leaves a tie, which the order in the sheet would decide, open.
func (r rule) outranks(other rule) bool {
	if r.value == "" || r.important != other.important {
		return r.important
	}
	return r.selector == nil || other.selector.Specificity().Less(r.selector.Specificity())
}

func (r rule) hides() bool {
	return r.value == "none" || r.value == "hidden" || r.property == "visibility" && r.value == "collapse"
}

var (
	undisplayed = setOf("head script style template noscript title meta link base datalist noframes rp")
	blocks      = setOf(`address article aside blockquote br caption dd details dialog div dl dt fieldset figcaption figure footer form
		h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary table tbody td tfoot th thead tr ul`)
)

func (p *page) look(n *html.Node) look {
	if n.Type != html.ElementNode {
		return look{}
	}
	if known, ok := p.looks[n]; ok {
		return known
	}
	var display, visibility rule
	var conditional []rule
	for _, r := range slices.Concat(p.rules, parseDeclarations(attr(n, "style"))) {
		if r.conditional {
			if r.selector.Match(n) {
				conditional = append(conditional, r)
			}
			continue
		}
		winner := &display
		if r.property == "visibility" {
			winner = &visibility
		}
		if (r.important || !winner.important) && (r.selector == nil || r.selector.Match(n)) {
			*winner = r
		}
	}
	parent := p.look(n.Parent)
	l := look{invisible: parent.invisible}
	l.block = blocks[n.Data]
	if display.value == "" {
		l.gone = undisplayed[n.Data] || has(n, "hidden") || n.Data == "dialog" && !has(n, "open")
	} else {
		l.block = !strings.HasPrefix(display.value, "inline") && display.value != "contents"
	}
	l.gone = l.gone || display.value == "none" || inputType(n) == "hidden" || folded(n)
	if visibility.value != "" && visibility.value != "inherit" {
		l.invisible = visibility.value == "hidden" || visibility.value == "collapse"
	}
	turns := slices.ContainsFunc(conditional, func(r rule) bool {
		winner, hidden := display, l.gone
		if r.property == "visibility" {
			winner, hidden = visibility, l.invisible
		}
		return !winner.outranks(r) && r.hides() != hidden
	})
	l.doubtful = turns && (!parent.gone || parent.doubtful) || parent.doubtful && !l.gone
	l.gone = l.gone || parent.gone
	p.looks[n] = l
	return l
}

// folded reports whether n is the content of a closed details element.
func folded(n *html.Node) bool {
	return n.Parent.Data == "details" && !has(n.Parent, "open") && (n.Type != html.ElementNode || n.Data != "summary")
}

func (p *page) visible(n *html.Node) bool {
	l := p.look(n)
	return !l.gone && !l.invisible || p.lenient && l.doubtful || p.bare
}
