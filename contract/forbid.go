package contract

import (
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract/expr"
)

const optionalEffects = "optional"

// What a stored span has in place of a name without a space, or of a part of one, that could not be kept.
const (
	// DroppedName stands for any text.
	DroppedName = "(dropped)"
	// DroppedID stands for digits, or for a whole word of hex digits in one case that is not all letters.
	DroppedID = "{id}"
)

// readsID finds what a pattern needs if its match is to depend on the text behind a [DroppedID].
var readsID = regexp.MustCompile(`(?i)[0-9?]|\*[a-f]+([^a-z]|$)|(^|[^a-z])[a-f]+\*`)

func (c *Contract) compileForbid(spec *contractSpec, root Place) (err error) {
	switch {
	case spec.Effects != "" && spec.Effects != optionalEffects:
		return root.At("effects").Errorf("effects can only be %q, not %q; leave it out to require the agent's account, and list effects under forbid or allow",
			optionalEffects, expr.Shorten(spec.Effects, expr.MaxShown))
	case len(spec.Forbid) == 0:
		return nil
	}
	c.needsAccount = spec.Effects == ""
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	patterns := make([]string, len(spec.Forbid))
	for i, pattern := range spec.Forbid {
		// "charge, refund" or "[a-z]" would match nothing, and so forbid nothing.
		if pattern == "" || len(pattern) > maxName || strings.ContainsAny(pattern, `,[]{}|\^`) || strings.HasSuffix(pattern, "$") {
			return root.At("forbid").At(i+1).Errorf("cannot forbid %q; give a list with one effect name in each entry, and * or ? as wildcards", expr.Shorten(pattern, expr.MaxShown))
		}
		patterns[i] = wildcards.Replace(regexp.QuoteMeta(pattern))
	}
	c.forbidden, err = regexp.Compile(`(?is)^(?:` + strings.Join(patterns, "|") + `)$`)
	return err
}

// NeedsAccount reports whether a VERIFIED must wait for the agent's own account of the run.
func (c *Contract) NeedsAccount() bool { return c.needsAccount }

// Forbids reports whether a pattern of Forbid matches an effect's name in any letter case: the whole of it,
// or its last segment, as of mcp__pay__delete_card or deleteCard. Only an operation that allow names exactly is judged by the whole alone.
func (c *Contract) Forbids(effect string) bool {
	if effect = strings.TrimSpace(effect); c.forbidsWhole(effect) {
		return true
	}
	if c.forbidden == nil || slices.ContainsFunc(c.allow, func(rule allowRule) bool { return rule.Operation == effect }) {
		return false
	}
	last := lastSegment(effect)
	own := serverPrefix.ReplaceAllString(last, "$1$2")
	return c.forbidsWhole(last) || c.forbidsWhole(own) || c.forbidsWhole(wordBreak.ReplaceAllString(own, "${1}_$2"))
}

var (
	// serverPrefix finds the tool in mcp_pay_delete_card and in pay-delete_card.
	serverPrefix = regexp.MustCompile(`^mcp_[^_]+_(.+_.+)$|^[^_]+-([^-]+_[^-]+)$`)
	wordBreak    = regexp.MustCompile(`(\p{Ll})(\p{Lu})|-`)
)

// Resembles reports whether a span that does not call itself a tool is named like a forbidden one. A name
// with a space is a phrase, such as GET /charge, and a pattern that matches anything singles out no name.
// A name that was not kept whole resembles whatever it may have been.
func (c *Contract) Resembles(spanName string) bool {
	if c.forbidden == nil || strings.Contains(spanName, " ") || c.forbidsWhole("\x00") {
		return false
	}
	return spanName == DroppedName || c.Forbids(spanName) || strings.Contains(spanName, DroppedID) && slices.ContainsFunc(c.Forbid, readsID.MatchString)
}

func (c *Contract) forbidsWhole(name string) bool {
	return c.forbidden != nil && name != "" && c.forbidden.MatchString(name)
}

// lastSegment takes off whatever a framework puts before a tool's own name.
func lastSegment(name string) string {
	name = name[strings.LastIndexAny(name, "./:")+1:]
	if i := strings.LastIndex(name, "__"); i >= 0 {
		name = name[i+len("__"):]
	}
	return strings.TrimSpace(name)
}
