package contract

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract/expr"
)

type sqlSpec struct {
	DSN   string          `json:"dsn"`
	Query string          `json:"query"`
	Args  json.RawMessage `json:"args,omitzero"`
}

type sqlRung struct {
	dsn             template
	location, query string
	args            *bodyTemplate
}

var (
	dsnStart        = regexp.MustCompile(`^(postgres|postgresql|clickhouse)://`)
	writtenPassword = regexp.MustCompile(`^\w+://[^:/@]*:[^@]+@|[?&]password=[^&]`)
	// queryStart keeps out the statements that a read-only session still allows, such as COPY, SET and USE.
	queryStart = regexp.MustCompile(`(?is)^(\s|\(|--[^\n]*\n|/\*([^*/]|\*+[^*/])*\*+/)*(select|with|values|table)\b`)
)

func (sc *sourceCompiler) sql(spec *sqlSpec, p place) *sqlRung {
	s := &sqlRung{location: spec.DSN, query: strings.TrimRight(spec.Query, "; \t\r\n")}
	names := &templateNames{known: sc.variables}
	var err error
	s.dsn, err = cut(spec.DSN, textMarks, names)
	switch p := p.at("dsn"); {
	case err != nil:
		sc.refuse(p, "%v", err)
	case slices.ContainsFunc(s.dsn, func(p part) bool { return p.braced != "" }):
		sc.refuse(p, "has a variable, but a run may not choose the database")
	case !dsnStart.MatchString(spec.DSN) && !secretReference.MatchString(spec.DSN):
		sc.refuse(p, "must start with postgres:// or clickhouse://, or be one secret, as in ${secret:DSN}")
	case writtenPassword.MatchString(bodyMarks.ReplaceAllString(spec.DSN, "")):
		sc.refuse(p, "holds a password, which all who read the contract would see; write ${secret:NAME} in its place")
	}
	if !queryStart.MatchString(s.query) {
		sc.refuse(p.at("query"), "must be one SELECT, as Readback only reads")
	}
	for _, match := range bracedName.FindAllStringSubmatch(s.query, -1) {
		if slices.Contains(sc.variables, match[1]) {
			sc.refuse(p.at("query"), "has %s, but nothing is pasted into a query; put it in args, and write $1 for PostgreSQL or {%s:Type} for ClickHouse", match[0], match[1])
		}
	}
	s.args = sc.args(spec.Args, names, p.at("args"), expr.KindList, expr.KindMap)
	sc.noteUses(names)
	return s
}

// args compiles the values that are handed to a query or a tool. It gives nil if there are none.
func (sc *sourceCompiler) args(raw json.RawMessage, names *templateNames, p place, kinds ...expr.Kind) (args *bodyTemplate) {
	if raw == nil {
		return nil
	}
	written, err := expr.Decode(raw)
	if k := expr.KindOf(written.Val()); err == nil && !slices.Contains(kinds, k) {
		sc.refuse(p, "must be %s, not %s", kinds[0], k)
	} else if err == nil {
		args, err = parseBody(written.Val(), names)
	}
	if err != nil {
		sc.refuse(p, "%v", err)
	}
	return args
}

// noteUses records the params and secrets that a rung's templates use.
func (sc *sourceCompiler) noteUses(names *templateNames) {
	for _, name := range names.asked {
		if slices.Contains(sc.Params, name) {
			sc.FieldUses[expr.FieldUse{Slot: expr.SlotParams, Name: name}] = true
		}
	}
	sc.source.Secrets = append(sc.source.Secrets, names.secrets...)
}

// Query is an expanded sql rung. DSN and Args may hold secrets.
type Query struct {
	DSN string
	// Location is the DSN with secret references left unexpanded.
	Location string
	// Text is as the contract has it. Args is a list, a map or null, for the database to bind.
	Text string
	Args expr.Value
}

// Query expands the templates of a sql rung.
func (r *Read) Query(secrets map[string]string) (q Query, err error) {
	s := r.source.sql
	q = Query{Location: s.location, Text: s.query}
	for i, p := range s.dsn {
		secret := secrets[p.secret]
		// A secret that is a user's name, a password or an option is text, whatever characters it has.
		if strings.Contains(q.DSN, "?") || slices.ContainsFunc(s.dsn[i:], func(p part) bool { return strings.Contains(p.literal, "@") }) {
			secret = strings.ReplaceAll(url.QueryEscape(secret), "+", "%20")
		}
		q.DSN += p.literal + secret
	}
	if s.args != nil {
		q.Args.Raw, err = s.args.expand(bindings{read: r, secrets: secrets})
	}
	return q, err
}
