// Package draft writes a contract's source from its address. Start with [Open] and [Drafter.Draft].
//
// Names only suggest what to try. A line is written once requests to the source have borne it out, and the
// verifier has read the list to its end by it. What could not be confirmed is left out, and said.
package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

// Request says what to draft a source of.
type Request struct {
	URL string
	// Headers are lines of the form "Name: value". Credentials in them, and in URL, become references to secrets.
	Headers []string
	// AWS is SERVICE/REGION, if requests are to be signed with the secrets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
	AWS string
	// Params fill in the URL's variables. A value that stands in the URL becomes a variable.
	Params map[string]string
	// Items says where the list is, if the likeliest is not meant: a path such as body.data, or a page's CSS selector.
	Items string
	// Page has the address read in a browser, as do a Login and Origins.
	Page    bool
	Login   string
	Origins []string
	// Environ is the environment, whose secrets are known by their values too.
	Environ []string
}

// A Draft is a source, and what is known of it.
type Draft struct {
	// YAML has the keys params and sources of a contract.
	YAML string `json:"yaml"`
	// Found says what was read and confirmed, and ToDo what is left to the author.
	Found []string `json:"found"`
	ToDo  []string `json:"to_do"`
	// Secrets says which variables to set.
	Secrets []string `json:"secrets"`
	// Doubt says why the source is not known to give all of its rows, and what to do. It is empty if it is known to.
	Doubt string `json:"doubt,omitempty"`
	// Empty is set if there were no rows to try anything on.
	Empty bool `json:"empty,omitzero"`
	// Evidence is the last reading of the source.
	Evidence readback.Evidence `json:"-"`

	source source
}

// Text is the draft as a file.
func (d Draft) Text() string {
	notes := d.Found
	if d.Doubt != "" {
		notes = append([]string{"NOT CONFIRMED: " + d.Doubt}, notes...)
	}
	return Comments(notes) + Comments(d.ToDo) + Comments(d.Secrets) + d.YAML
}

// A Drafter drafts one source. It is not safe for concurrent use.
type Drafter struct {
	request  Request
	verifier *verifiers.Verifier
	secrets  *secrets
	address  address
	// base has the keys with which each request to an API is sent.
	base api
	// dropped has what was left out of the address.
	dropped []string
}

// Open checks a request, and reads nothing yet.
func Open(config verifiers.Config, r Request) (*Drafter, error) {
	typed, err := parseAddress(r.URL, config.Addresses)
	if err != nil {
		return nil, err
	}
	r.Page = r.Page || r.Login != "" || len(r.Origins) > 0
	if r.Page && (len(r.Headers) > 0 || typed.user+r.AWS != "") {
		return nil, errors.New("a page takes no header or password; sign in with `readback login`, and give --login")
	}
	d := &Drafter{request: r, secrets: newSecrets(typed.origin, r.Environ)}
	typed, d.dropped = typed.fromTheStart()
	d.address = d.secrets.inAddress(typed.withVariables(r.Params))
	d.base.Basic = d.secrets.inLogin(typed.user)
	if d.base.Headers, err = d.secrets.inHeaders(r.Headers); err != nil {
		return nil, err
	}
	if d.base.AWS, err = d.secrets.forAWS(r.AWS); err != nil {
		return nil, err
	}
	config.Getenv = d.secrets.getenv
	d.verifier = verifiers.New(config)
	return d, nil
}

// Close ends the Drafter's connections and browsers.
func (d *Drafter) Close() { d.verifier.Close() }

// Draft reads the source, and tries the ways in which its list may go on. It sends nothing but GET.
func (d *Drafter) Draft(ctx context.Context) (draft Draft, err error) {
	if !d.request.Page {
		draft, err = d.draftAPI(ctx)
	}
	if d.request.Page || errors.Is(err, errWebPage) {
		draft, err = d.draftPage(ctx)
	}
	if err != nil {
		return Draft{}, cmp.Or(context.Cause(ctx), err)
	}
	if len(d.dropped) > 0 {
		draft.Found = append(draft.Found, "Left out "+strings.Join(d.dropped, "&")+", as a list is read from its start.")
	}
	draft.Secrets = d.secrets.notes()
	text, err := Encode(d.document(draft.Evidence.Name, draft.source))
	draft.YAML = string(text)
	return draft, err
}

// Again reads a draft's source once more. If the list was too short to try its pages on, and has grown, it drafts anew.
func (d *Drafter) Again(ctx context.Context, earlier Draft) (Draft, error) {
	if earlier.Empty {
		return d.Draft(ctx)
	}
	had := earlier.Evidence.Items
	var err error
	if earlier.Evidence, err = d.read(ctx, earlier.Evidence.Name, earlier.source); err == nil && had == 1 && earlier.Evidence.Items > 1 {
		return d.Draft(ctx)
	}
	return earlier, err
}

// compile makes a contract of a source, with a check that has no say in how it is read.
func (d *Drafter) compile(name string, s source) (*contract.Contract, contract.Facts, error) {
	doc := d.document(name, s)
	doc.Name, doc.Checks = "draft", []map[string]string{{"name": "read", "expect": name + " != null"}}
	text, err := Encode(doc)
	if err != nil {
		return nil, contract.Facts{}, err
	}
	return Compile(d.address.known, text, d.request.Params)
}

// Compile parses a contract that was put together here, so its errors name no line.
func Compile(addresses contract.Deployment, text []byte, params map[string]string) (*contract.Contract, contract.Facts, error) {
	c, err := rungs.Format.ParseFor(addresses, "", text)
	if err != nil {
		if where, what, ok := strings.Cut(err.Error(), ": "); ok && strings.HasPrefix(where, "line ") {
			err = errors.New(what)
		}
		return nil, contract.Facts{}, err
	}
	facts := contract.Facts{Key: "draft", OpenedAt: time.Now().UTC()}
	if facts.Params, err = c.ParamsFromText(params); err != nil {
		return nil, facts, fmt.Errorf("%w (give each with --param name=value)", err)
	}
	return c, facts, nil
}

func (d *Drafter) read(ctx context.Context, name string, s source) (readback.Evidence, error) {
	c, facts, err := d.compile(name, s)
	if err != nil {
		return readback.Evidence{}, err
	}
	return d.verifier.Read(ctx, c, facts)[0], context.Cause(ctx)
}

func isWhole(e readback.Evidence) bool { return e.Resolved && e.Whole.Proven() }

// conclude makes a draft of a source and its reading. The key is chosen on all rows.
func conclude(s source, e readback.Evidence) Draft {
	draft := Draft{source: s, Evidence: e}
	if !isWhole(e) {
		draft.Doubt = cmp.Or(e.Detail, e.Unproven)
	}
	if !e.Resolved {
		return draft
	}
	draft.Found = []string{fmt.Sprintf("Read %s on %s.", say.Count(e.Items, "row"), say.Count(e.Pages, "page"))}
	value, _ := expr.Decode(e.Value) // the verifier has just encoded it
	rows, _ := value.Items()
	if draft.source.Key = ""; len(rows) == 0 {
		return draft
	}
	draft.Found = append(draft.Found, "A row has "+say.Clip(strings.Join(rows[0].Names(), ", "), shownNames)+".")
	if field := KeyOf(e.Name, rows); field != "" {
		draft.source.Key = expr.Path("item", field)
	} else {
		draft.ToDo = append(draft.ToDo, "No field is known to tell the rows apart. To use diff or watch, add one, as in `key: item.code`.")
	}
	return draft
}

// shownNames is how many characters of a row's field names a draft lists.
const shownNames = 400
