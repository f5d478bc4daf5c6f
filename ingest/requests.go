// Package ingest validates and redacts what comes in, once, for every transport.
// It checks what can be checked without the ledger's state.
package ingest

import (
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/service/authority"
)

// Limits on requests.
const (
	MaxWait     = 5 * time.Minute
	maxName     = 512
	maxVersions = 32
)

var (
	// A token's name is one token of a NATS subject.
	tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	traceID   = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

func invalid(format string, args ...any) error {
	return readback.Problemf(http.StatusUnprocessableEntity, format, args...)
}

// Opening checks an opening and gives it in canonical form.
func Opening(o readback.Opening) (_ readback.Opening, err error) {
	if err := checkName("contract", o.Contract); err != nil {
		return o, err
	}
	if err := checkName("key", o.Key); err != nil {
		return o, err
	}
	if err := CheckVersions(o.Versions); err != nil {
		return o, err
	}
	if o.Agent != "" && !tokenName.MatchString(o.Agent) {
		return o, invalid("agent must be a token's name, and %.100q cannot be one", o.Agent)
	}
	if o.TraceID != "" {
		if o.TraceID, err = TraceID(o.TraceID); err != nil {
			return o, err
		}
	}
	if o.Parent != "" {
		if o.Parent, err = RunID(string(o.Parent)); err != nil {
			return o, invalid("parent: %v", err)
		}
	}
	o.Params, err = object("params", o.Params)
	return o, err
}

// CheckVersions checks the agent's part of a version tuple.
func CheckVersions(versions readback.Versions) error {
	if len(versions) > maxVersions {
		return invalid("versions has %d entries, and the limit is %d", len(versions), readback.Ours(maxVersions))
	}
	for name, version := range versions {
		if err := checkName("a name in versions", name); err != nil {
			return err
		}
		if err := checkText(readback.Phrasef("versions.%s", name), version); err != nil {
			return err
		}
	}
	return nil
}

// Claim checks a claim and gives it in canonical form.
func Claim(c readback.ClaimRequest) (_ readback.ClaimRequest, err error) {
	if err := CheckStatus(c.Status); err != nil {
		return c, err
	}
	if c.Attempt < 0 {
		return c, invalid("attempt counts from 1")
	}
	if !slices.Contains([]readback.Inference{"", readback.InferredFromExit, readback.InferredFromStop}, c.Inferred) {
		return c, invalid("inferred must be exit or stop, not %.100q; leave it out if the agent stated the status", c.Inferred)
	}
	if c.Output, err = object("output", c.Output); err != nil {
		return c, err
	}
	if c.Output != nil && len(c.OutputText) > 0 {
		return c, invalid("a claim has either output or output_text, not both")
	}
	switch opens := !reflect.ValueOf(c.Opening).IsZero(); {
	case opens && c.Run != "":
		return c, invalid("a claim has either run, or the fields that open one (contract, key, params and so on), not both")
	case opens:
		c.Opening, err = Opening(c.Opening)
	case c.Run != "":
		c.Run, err = RunID(string(c.Run))
	default:
		err = invalid("a claim needs run, or else contract and key to open one")
	}
	return c, err
}

// CheckStatus checks what an agent says of its work.
func CheckStatus(status readback.Status) error {
	if !slices.Contains([]readback.Status{readback.StatusDone, readback.StatusFailed, readback.StatusUnknown}, status) {
		return invalid("status must be done, failed or unknown, not %.100q", status)
	}
	return nil
}

// object gives a user's JSON object in canonical form, and nothing for one with no fields.
func object(field string, raw json.RawMessage) (json.RawMessage, error) {
	if raw == nil || string(raw) == "null" {
		return nil, nil
	}
	canonical, err := expr.CanonicalObject(raw)
	if err != nil {
		return nil, invalid("%s: %v", readback.Ours(field), err)
	}
	if string(canonical) == "{}" {
		return nil, nil
	}
	return canonical, nil
}

func checkName(field, value string) error { return checkText(readback.Ours(field), value) }

func checkText(field readback.Phrase, value string) error {
	switch {
	case strings.TrimSpace(value) == "":
		return invalid("%s is missing or empty", field)
	case len(value) > maxName:
		return invalid("%s is %d bytes long, and the limit is %d", field, len(value), readback.Ours(maxName))
	case strings.ContainsFunc(value, unicode.IsControl):
		return invalid("%s has a control character, such as a line break: %q", field, value)
	}
	return nil
}

// RunID reads a run's id.
func RunID(text string) (readback.RunID, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return "", invalid("%.100q is not a run's id, which is a UUID", text)
	}
	return readback.RunID(id.String()), nil
}

// TraceID reads a W3C trace id.
func TraceID(text string) (string, error) {
	id := strings.ToLower(text)
	if !traceID.MatchString(id) || strings.Trim(id, "0") == "" {
		return "", invalid("%.100q is not a trace id, which is 32 hex digits and not all zero", text)
	}
	return id, nil
}

// Wait reads how long to wait for a verdict. A longer wait than MaxWait ends then, as any wait may.
func Wait(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, invalid("wait must be a duration with its unit, such as 10s, not %.100q", text)
	}
	return min(d, MaxWait), nil
}

// CheckToken checks a request for a new token.
func CheckToken(t rpc.TokenRequest) error {
	if !tokenName.MatchString(t.Name) {
		return invalid("a token's name is 1 to 64 letters, digits, - and _, starting with a letter or digit; %.100q is not", t.Name)
	}
	if !slices.Contains(authority.Roles, t.Role) {
		return invalid("role must be one of %q, not %.100q", readback.Ours(authority.Roles), t.Role)
	}
	return authority.CheckScope(t)
}
