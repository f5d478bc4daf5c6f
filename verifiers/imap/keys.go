package imap

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/emersion/go-imap/v2"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

type imapSpec struct {
	URL      string            `json:"url" required:"true" about:"The server: imaps://HOST, or imap://HOST for STARTTLS."`
	User     string            `json:"user" required:"true" about:"The account's name."`
	Password string            `json:"password" required:"true" about:"The account's password, as ${secret:NAME}."`
	Folder   string            `json:"folder" required:"true" about:"A template for the folder's name, or its role, such as \\Sent."`
	Search   map[string]string `json:"search,omitempty" about:"Templates for text that a message must contain, by from, to, cc, bcc, subject, message_id or body; and since, a time."`
}

// headers gives the header in which each key of search looks.
var headers = map[string]string{"from": "From", "to": "To", "cc": "Cc", "bcc": "Bcc", "subject": "Subject", "message_id": "Message-ID"}

// source is a compiled imapSpec.
type source struct {
	server                 *url.URL
	user, password, folder contract.Template
	search                 map[string]contract.Template
}

func (spec *imapSpec) Address() string { return strings.TrimSuffix(spec.URL, "/") + "/" + spec.Folder }

func (spec *imapSpec) Compile(c *contract.Compiler, p contract.Place) any {
	s := &source{folder: c.Text(spec.Folder, p.At("folder")), search: map[string]contract.Template{}}
	keys := slices.Concat(slices.Sorted(maps.Keys(headers)), []string{"body", "since"})
	for _, key := range slices.Sorted(maps.Keys(spec.Search)) {
		if !slices.Contains(keys, key) {
			c.Refuse(p.At("search").At(key), "is not known; search by %s", strings.Join(keys, ", "))
		} else if strings.TrimSpace(spec.Search[key]) == "" {
			c.Refuse(p.At("search").At(key), "is blank, which would match any message")
		}
		s.search[key] = c.Text(spec.Search[key], p.At("search").At(key))
	}
	if c.UsesSecrets() {
		c.Refuse(p, "has a secret in folder or search; only user and password may hold one")
	}
	var err error
	if s.server, err = url.Parse(strings.TrimSuffix(spec.URL, "/")); err != nil || s.server.Hostname() == "" ||
		!slices.Contains([]string{"imaps://" + s.server.Host, "imap://" + s.server.Host}, strings.TrimSuffix(spec.URL, "/")) {
		c.Refuse(p.At("url"), "must be a server alone, written out, such as imaps://mail.example; the user, password and folder have keys of their own")
	}
	if s.user = c.Parts(spec.User, p.At("user")); slices.ContainsFunc(s.user, func(p contract.Part) bool { return p.Variable != "" }) {
		c.Refuse(p.At("user"), "has a variable, but a run may not choose the account")
	}
	if !contract.IsSecret(spec.Password) {
		c.Refuse(p.At("password"), "must be one secret, as in ${secret:MAIL}, or all who read the contract would see it")
	}
	s.password = c.Parts(spec.Password, p.At("password"))
	return s
}

// query is a source with a read's values filled in.
type query struct {
	server                 *url.URL
	user, password, folder string
	criteria               imap.SearchCriteria
	// since is exact, where the criteria know only days.
	since time.Time
}

func (s *source) queryFor(read *contract.Read, secrets map[string]string) (q query, err error) {
	expand := func(t contract.Template) string {
		text, failure := t.Expand(read, secrets)
		err = cmp.Or(err, failure)
		return text
	}
	q = query{server: s.server, user: expand(s.user), password: expand(s.password), folder: expand(s.folder)}
	for _, key := range slices.Sorted(maps.Keys(s.search)) {
		switch text := expand(s.search[key]); {
		case err != nil:
		case strings.ContainsFunc(text, unicode.IsControl):
			// A server searches unfolded lines, so it would find nothing.
			err = contract.NotSent("search.%s holds a line break or another control character", key)
		case key == "body":
			q.criteria.Body = []string{text}
		case key != "since":
			q.criteria.Header = append(q.criteria.Header, imap.SearchCriteriaHeaderField{Key: headers[key], Value: text})
		default:
			if q.since, err = time.Parse(time.RFC3339, text); err != nil {
				err = contract.NotSent("search.since is %q, not a time such as 2027-01-02T09:00:00Z", expr.Shorten(text, expr.MaxShown))
			}
			// The server counts days in a zone of its own, and stamps messages in whole seconds.
			q.criteria.Since, q.since = q.since.UTC().AddDate(0, 0, -1), q.since.Truncate(time.Second)
		}
	}
	return q, err
}
