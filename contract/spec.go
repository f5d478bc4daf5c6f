package contract

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// The spec types are the contract format. A field's json tag is its key, in files and in
// the canonical form; adding a field is all that it takes for a key to be read and frozen.
// The tags about and required go into the schema.
// A new key is left out of the canonical form when it is unset, or digests would change.

type contractSpec struct {
	Name     string                `json:"name" required:"true" about:"What runs call this contract: letters, digits, dots, underscores and hyphens."`
	Family   string                `json:"family" about:"The kind of action under which runs are counted. Default: the name."`
	Params   map[string]fieldType  `json:"params,omitempty" about:"The name and type of each value that a run is opened with."`
	Output   map[string]fieldType  `json:"output,omitempty" about:"The name and type of each field that a done claim must carry."`
	Task     CEL                   `json:"task,omitempty" about:"CEL over params and run that names the piece of work. Only its first run counts towards promotion. Default: the params that the sources or checks read."`
	Deadline Duration              `json:"deadline" about:"Time from opening in which the claim must come. Default: 1h."`
	Settle   Duration              `json:"settle" about:"Wait between the claim and the deciding read. Default: 2s."`
	Within   Duration              `json:"within" about:"How long to read again while the verdict is UNKNOWN, or nothing has landed yet. Default: 1m."`
	Sources  map[string]sourceSpec `json:"sources" required:"true" about:"What to read, by the names that checks use."`
	Checks   []checkSpec           `json:"checks" about:"What must be true of the sources."`
	Forbid   []string              `json:"forbid,omitempty" about:"Effect or tool names that refute a run. * and ? are wildcards. The last segment of a name is matched too."`
	Effects  string                `json:"effects,omitempty" about:"Write optional to give VERIFIED with no account of the run from its agent. Otherwise forbid needs a span or an entry in the effect log."`
	Allow    []allowSpec           `json:"allow,omitempty" about:"The effects that a run can get permission for."`
	Faults   []faultSpec           `json:"faults,omitempty" about:"Changes to the evidence that would mean that the work was not done. readback calibrate replays them."`

	AlreadyTrue string   `json:"already_true,omitempty" about:"Write accept to give VERIFIED even if every check already passed when the run opened. Otherwise such a run is UNKNOWN."`
	Lasts       Duration `json:"lasts,omitzero" about:"Read the sources once more this long after a VERIFIED, and supersede it unless it still holds."`

	Attempts *int     `json:"attempts,omitzero" about:"How many times the agent may claim, from 1 to 10. After a REFUTED it may work on and claim again. Default: 1."`
	Idle     CEL      `json:"idle,omitempty" about:"A CEL condition that shows that nothing was done. If it holds at the first reading, and the agent only stopped or never claimed, the run is UNKNOWN and is not counted."`
	Reveal   []string `json:"reveal,omitempty" about:"The sources whose values the agent may see, so that it learns what to mend."`

	Watch    []watchSpec   `json:"watch,omitempty" about:"The sources to compare with their last complete read."`
	Schedule *scheduleSpec `json:"schedule,omitzero" about:"When Readback opens a run by itself."`

	Addresses map[string]string `json:"addresses,omitempty" about:"Set by Readback, from --address: what each ${address:NAME} stood for when the contract was applied. What a file says here is ignored."`

	Sensitive bool `json:"sensitive,omitzero" about:"Encrypt the content of its runs, and show it only to tokens with a grant for this contract."`
}

type checkSpec struct {
	Name       string `json:"name" required:"true" about:"Unique in the contract. It appears in receipts."`
	Expect     CEL    `json:"expect" required:"true" about:"A CEL condition that reads at least one source."`
	Pending    CEL    `json:"pending,omitempty" about:"A CEL condition. While it is true, the check is unknown."`
	AllowEmpty bool   `json:"allow_empty,omitzero" about:"Lets all() over nothing count as true."`
}

// rungSpec has the keys of a rung by its name, which stands among those of the source. Exactly one is set.
type rungSpec map[string]Keys

// add gives the struct that a rung's keys are read into.
func (s *rungSpec) add(rung Rung) reflect.Value {
	if *s == nil {
		*s = rungSpec{}
	}
	keys := rung.newKeys()
	(*s)[string(rung.Name)] = keys
	return reflect.ValueOf(keys).Elem()
}

// fallbackSpec is a lower rung. It takes from its source what it does not state.
type fallbackSpec struct {
	Rung    rungSpec       `json:",embed"` //nolint:staticcheck // the JSON library has this option, and the linter does not know it
	Vars    map[string]CEL `json:"vars,omitempty" about:"Template variables besides, or in place of, the source's."`
	Require *[]CEL         `json:"require,omitzero" about:"Conditions in place of the source's. An empty list drops them."`
	Rate    string         `json:"rate,omitempty" about:"A rate in place of the source's."`
	Unpaged paging.Unpaged `json:"unpaged,omitzero" about:"As on a source. The source's own does not carry over, as this rung reads another reply."`
}

type sourceSpec struct {
	Rung       rungSpec       `json:",embed"` //nolint:staticcheck // the JSON library has this option, and the linter does not know it
	Rate       string         `json:"rate,omitempty" about:"The most requests to the origin, over all runs: 10/s, 600/m or 5000/h."`
	Fallback   []fallbackSpec `json:"fallback,omitempty" about:"Lower rungs, tried in order while the source is unresolved."`
	Vars       map[string]CEL `json:"vars,omitempty" about:"Further template variables, each a CEL expression."`
	ForEach    CEL            `json:"for_each,omitempty" about:"A CEL list. The source is read once for each item, and the rows are joined."`
	Key        CEL            `json:"key,omitempty" about:"CEL on item: a row's identity."`
	Require    []CEL          `json:"require,omitempty" about:"CEL conditions that each reply must meet."`
	AllowEmpty bool           `json:"allow_empty,omitzero" about:"Lets an empty list take part in a VERIFIED."`
	Unpaged    paging.Unpaged `json:"unpaged,omitzero" about:"The source has no pages: true, or the fields and headers beside its list that say nothing of further rows. item.NAME says so only of that list in each row."`
	MaxAge     Duration       `json:"max_age,omitzero" about:"How old a cache's copy may be. Default: none is accepted."`
}

// CEL is an expression's source.
type CEL string

const maxDuration = 366 * 24 * time.Hour

// Duration is a length of time as a contract writes it, such as 1h30m.
type Duration time.Duration

// MarshalText gives the canonical form.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func parseDuration(text string) (Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case err != nil && expr.WrittenNumber.MatchString(text):
		return 0, fmt.Errorf("%s has no unit; write %[1]ss, %[1]sm or %[1]sh", text)
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration; use the units ms, s, m and h, as in 1h30m", text)
	case d < 0 || d > maxDuration:
		return 0, fmt.Errorf("%s is not between 0s and %.0fh", text, maxDuration.Hours())
	}
	return Duration(d), nil
}
