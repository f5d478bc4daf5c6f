package httpapi

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
)

type basicSpec struct {
	User     string `json:"user,omitempty" about:"The user's name, or a key as ${secret:NAME}."`
	Password string `json:"password,omitempty" about:"The password, as ${secret:NAME}."`
}

// basicLogin is a compiled basicSpec.
type basicLogin struct{ user, password contract.Template }

// compileAuthorization admits one way to set that header.
func (spec *httpSpec) compileAuthorization(c *contract.Compiler, s *source, p contract.Place) {
	var ways []string
	if spec.OAuth2 != nil {
		ways, s.credentials = append(ways, "oauth2"), spec.OAuth2.compile(c, p.At("oauth2"))
	}
	if b := spec.Basic; b != nil {
		if b.Password == "" && !contract.IsSecret(b.User) || !contract.IsSecret(b.User) && strings.Contains(b.User, ":") {
			c.Refuse(p.At("basic"), "needs a user with no colon and a password as ${secret:NAME}, or a user that is itself a secret")
		}
		ways, s.basic = append(ways, "basic"), &basicLogin{credential(c, b.User, true, p.At("basic").At("user")), credential(c, b.Password, false, p.At("basic").At("password"))}
	}
	if spec.AWS != nil {
		ways, s.aws = append(ways, "aws"), spec.AWS.compile(c, p.At("aws"))
	}
	switch {
	case len(ways) > 1:
		c.Refuse(p, "has both %s and %s; keep one", ways[0], ways[1])
	case len(ways) == 1 && slices.ContainsFunc(c.Source.Exchange.Headers, func(h contract.Header) bool { return h.Name == "Authorization" }):
		c.Refuse(p.At(ways[0]), "sets the Authorization header, so remove that from headers")
	}
}

// credential compiles a text that is empty or one secret or, if it may be, plain.
func credential(c *contract.Compiler, text string, mayBePlain bool, p contract.Place) contract.Template {
	if !contract.IsSecret(text) && text != "" && (!mayBePlain || !contract.IsPlain(text)) {
		c.Refuse(p, "must be written as ${secret:NAME}, as the contract is stored and shown")
	}
	return c.Text(text, p)
}

func fill(credential contract.Template, secrets map[string]string) string {
	text, _ := credential.Expand(nil, secrets) // only variables can fail
	return text
}

// authorize adds the credentials that need no request of their own.
func (c *chain) authorize(ctx context.Context, req *http.Request, body []byte) error {
	if c.aws != nil {
		return c.aws.sign(ctx, req, body, c.job.Secrets)
	}
	if c.basic != nil {
		req.SetBasicAuth(fill(c.basic.user, c.job.Secrets), fill(c.basic.password, c.job.Secrets))
		c.job.Hide(strings.TrimRight(strings.TrimPrefix(req.Header.Get("Authorization"), "Basic "), "="))
	}
	return nil
}
