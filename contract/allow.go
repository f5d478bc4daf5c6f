package contract

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

const (
	// MaxActionText is the most bytes of an operation, an origin or an object.
	MaxActionText = 512
	// maxGrants bounds a run's effect log, which is kept whole with the run.
	maxGrants = 200
)

type allowSpec struct {
	Operation string `json:"operation" required:"true" about:"The effect's exact name."`
	Origin    string `json:"origin" required:"true" about:"The exact system that it acts on, such as https://pay.example."`
	Object    string `json:"object" required:"true" about:"The exact thing that it acts on. {name} stands for a param."`
	Quota     *int   `json:"quota,omitzero" about:"How many times one run may do it. Default: 1."`
}

// An allowRule is an allowance whose object is still to be filled in.
type allowRule struct {
	readback.Allowance
	object Template
}

func (c *Contract) compileAllow(spec *contractSpec, root Place) error {
	if _, given := root.lines[root.At("allow").path]; given && len(spec.Allow) == 0 {
		return root.At("allow").Errorf(`allow is empty; list what a run may do, or leave it out and write forbid: ["*"] to allow nothing`)
	}
	grants := 0
	for i := range spec.Allow {
		entry, p := &spec.Allow[i], root.At("allow").At(i+1)
		if entry.Quota == nil {
			entry.Quota = new(1)
		}
		rule, err := c.allowRule(*entry, p)
		if err != nil {
			return err
		}
		if rule.Quota > maxGrants-grants {
			return p.At("quota").Errorf("the quotas of allow add up to more than %d; split the work into several runs", maxGrants)
		}
		grants += rule.Quota
		c.allow = append(c.allow, rule)
	}
	return nil
}

func (c *Contract) allowRule(spec allowSpec, p Place) (rule allowRule, err error) {
	for _, field := range [][2]string{{"operation", spec.Operation}, {"origin", spec.Origin}, {"object", spec.Object}} {
		switch key, text := field[0], field[1]; {
		case text == "":
			return rule, p.Errorf("this entry of allow has no %s", key)
		case !isActionText(text):
			return rule, p.At(key).Errorf("an %s must be one line of up to %d bytes", key, MaxActionText)
		case strings.Contains(text, "*"):
			return rule, p.At(key).Errorf("allow has no wildcards; give the exact %s", key)
		case key != "object" && strings.ContainsAny(text, "{}"):
			return rule, p.At(key).Errorf("only the object may use params; give the exact %s", key)
		}
	}
	if *spec.Quota < 1 {
		return rule, p.At("quota").Errorf("a quota must be at least 1; to allow nothing, leave the entry out")
	}
	if c.forbidsWhole(strings.TrimSpace(spec.Operation)) {
		return rule, p.At("operation").Errorf("%q is in allow, and forbid matches it too", spec.Operation)
	}
	if rule.object, err = parseText(spec.Object, &templateNames{known: c.params.names}); err != nil {
		return rule, p.At("object").Errorf("the object %v", err)
	}
	for _, part := range rule.object {
		switch t := c.params.types[part.Variable]; {
		case part.Secret != "":
			return rule, p.At("object").Errorf("an object is shown to the agent, so it cannot hold a secret")
		case strings.ContainsAny(part.Literal, "{}"):
			return rule, p.At("object").Errorf("the object has a stray brace; write a param as {name}")
		case t == "list" || t == "map":
			return rule, p.At("object").Errorf("the object uses %q, a %s, where a single value is needed", part.Variable, t)
		}
	}
	rule.Operation, rule.Origin, rule.Quota = spec.Operation, spec.Origin, *spec.Quota
	return rule, nil
}

func isActionText(text string) bool {
	return len(text) <= MaxActionText && !strings.ContainsFunc(text, unicode.IsControl)
}

// HasAllow reports whether runs must ask before their effects.
func (c *Contract) HasAllow() bool { return len(c.allow) > 0 }

// Allow gives what a run may do, for params that [Contract.Params] has accepted.
func (c *Contract) Allow(params json.RawMessage) ([]readback.Allowance, error) {
	if !c.HasAllow() {
		return nil, nil
	}
	values, err := expr.DecodeObject(params)
	if err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	allowed := make([]readback.Allowance, len(c.allow))
	for i, rule := range c.allow {
		allowed[i] = rule.Allowance
		if allowed[i].Object, err = rule.objectFor(values); err != nil {
			return nil, err
		}
	}
	return allowed, nil
}

func (rule allowRule) objectFor(params *expr.Object) (string, error) {
	var text strings.Builder
	for _, part := range rule.object {
		text.WriteString(part.Literal)
		if part.Variable == "" {
			continue
		}
		// An executor may use the object as a path, where these would name a parent or everything in it.
		v, ok := params.Lookup(part.Variable)
		if !ok || isBlank(v) || leavesObject(expr.TextOf(v)) {
			return "", fmt.Errorf(`param %q names what %q is allowed on, so it cannot be blank or have "." or ".." as a part of a path`, part.Variable, rule.Operation)
		}
		text.WriteString(expr.TextOf(v))
	}
	if !isActionText(text.String()) {
		return "", fmt.Errorf("with these params, the object that %q is allowed on is not one line of up to %d bytes", rule.Operation, MaxActionText)
	}
	return text.String(), nil
}

func leavesObject(value string) bool {
	segments := strings.FieldsFunc(value, func(r rune) bool { return r == '/' || r == '\\' })
	return len(segments) == 0 || slices.Contains(segments, ".") || slices.Contains(segments, "..")
}
