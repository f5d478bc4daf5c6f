package sql

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

type sqlSpec struct {
	DSN   string          `json:"dsn" required:"true" about:"The database's address, with its password as ${secret:NAME}."`
	Query string          `json:"query" required:"true" about:"One statement that only reads."`
	Args  json.RawMessage `json:"args,omitzero" about:"The values that are bound to the query."`
}

var (
	dsnStart        = regexp.MustCompile(`^(postgres|postgresql|mysql|mariadb|sqlite|clickhouse)://`)
	writtenPassword = regexp.MustCompile(`^\w+://[^:/@]*:[^@]+@|[?&]password=[^&]`)
	// queryStart keeps out the statements that a read-only session still allows, such as COPY, SET and USE.
	queryStart = regexp.MustCompile(`(?is)^(\s|\(|--[^\n]*\n|/\*([^*/]|\*+[^*/])*\*+/)*(select|with|values|table)\b`)
)

// source is a compiled sqlSpec.
type source struct {
	dsn             contract.Template
	location, query string
	args            *contract.JSONTemplate
}

func (spec *sqlSpec) Address() string { return spec.DSN }

func (spec *sqlSpec) Compile(c *contract.Compiler, p contract.Place) any {
	s := &source{dsn: c.Parts(spec.DSN, p.At("dsn")), location: spec.DSN, query: strings.TrimRight(spec.Query, "; \t\r\n")}
	switch p := p.At("dsn"); {
	case slices.ContainsFunc(s.dsn, func(p contract.Part) bool { return p.Variable != "" }):
		c.Refuse(p, "has a variable, but a run may not choose the database")
	case !dsnStart.MatchString(spec.DSN) && !contract.IsSecret(spec.DSN):
		c.Refuse(p, "must start with postgres://, mysql://, sqlite:// or clickhouse://, or be one secret, as in ${secret:DSN}")
	case strings.HasPrefix(spec.DSN, sqliteScheme) && strings.Contains(spec.DSN, "?"):
		c.Refuse(p, "has options, but SQLite takes only a path, as in sqlite:///srv/shop.db; it is always opened read-only")
	case writtenPassword.MatchString(s.dsnWith(nil)):
		c.Refuse(p, "holds a password, which all who read the contract would see; write ${secret:NAME} in its place")
	}
	if !queryStart.MatchString(s.query) {
		c.Refuse(p.At("query"), "must be one SELECT, as Readback only reads")
	}
	for _, name := range c.VariablesIn(s.query) {
		c.Refuse(p.At("query"), "has {%s}, but nothing is pasted into a query; put it in args, and write $1 for PostgreSQL, ? for MySQL and SQLite, or {%[1]s:Type} for ClickHouse", name)
	}
	s.args = c.JSON(spec.Args, p.At("args"), expr.KindList, expr.KindMap)
	return s
}

func (s *source) dsnWith(secrets map[string]string) (dsn string) {
	for i, p := range s.dsn {
		secret := secrets[p.Secret]
		// A secret that is a user's name, a password or an option is text, whatever characters it has.
		if strings.Contains(dsn, "?") || slices.ContainsFunc(s.dsn[i:], func(p contract.Part) bool { return strings.Contains(p.Literal, "@") }) {
			secret = strings.ReplaceAll(url.QueryEscape(secret), "+", "%20")
		}
		dsn += p.Literal + secret
	}
	return dsn
}

// statement is a query as the contract has it, and a list, a map or null for the database to bind.
type statement struct {
	Text string
	Args expr.Value
}
