package git

import (
	"net/http"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

type gitSpec struct {
	Folder  string            `json:"folder,omitempty" about:"A template for the top of a work tree under --file-root."`
	URL     string            `json:"url,omitempty" about:"A template for a remote's http or https address. Beside folder, it is the remote that pushed speaks of."`
	Ref     string            `json:"ref,omitempty" about:"With url alone: a template for a branch, a tag or a commit's id. Default: the remote's default branch."`
	Token   string            `json:"token,omitempty" about:"An access token for url, as ${secret:NAME}."`
	Headers map[string]string `json:"headers,omitempty" about:"Request headers for url. Write a secret as ${secret:NAME}."`
}

// source is a compiled gitSpec. Its url and headers are the source's Exchange.
type source struct {
	folder, ref, token *contract.Template
}

// Address knows nothing of a folder, whose location is found by following links.
func (spec *gitSpec) Address() string {
	if spec.Folder != "" {
		return ""
	}
	return spec.URL
}

func (spec *gitSpec) Compile(c *contract.Compiler, p contract.Place) any {
	optional := func(text, key string) *contract.Template {
		if text == "" {
			return nil
		}
		return new(c.Text(text, p.At(key)))
	}
	s := &source{folder: optional(spec.Folder, "folder"), ref: optional(spec.Ref, "ref")}
	switch {
	case spec.Folder == "" && spec.URL == "":
		c.Refuse(p, "needs a folder or a url")
	case c.UsesSecrets():
		c.Refuse(p, "cannot have a secret in its folder or ref")
	case !isPlainFolder(spec.Folder):
		c.Refuse(p.At("folder"), `cannot begin with "~" or have ".." among its parts; write the path in full`)
	case spec.Folder != "" && spec.Ref != "":
		c.Refuse(p.At("ref"), "is for a url alone: a folder is read as it is on disk")
	case spec.URL == "" && (spec.Token != "" || len(spec.Headers) > 0):
		c.Refuse(p, "has a token or headers, but no url to send them to")
	case spec.Token != "" && !contract.IsSecret(spec.Token):
		c.Refuse(p.At("token"), "must be a secret, written as ${secret:NAME}")
	}
	if spec.URL != "" {
		x := &contract.Exchange{Method: http.MethodGet, URL: c.URL(spec.URL, p.At("url")), Headers: c.Headers(spec.Headers, p.At("headers"))}
		if spec.Token != "" && slices.ContainsFunc(x.Headers, func(h contract.Header) bool { return h.Name == "Authorization" }) {
			c.Refuse(p, "has both a token and an Authorization header; keep one")
		}
		c.Source.Exchange, s.token = x, optional(spec.Token, "token")
	}
	return s
}

func isPlainFolder(path string) bool {
	return !strings.HasPrefix(path, "~") && !slices.Contains(strings.Split(path, "/"), "..")
}

// folderFor expands the folder. A value may lead down, but never up.
func (s *source) folderFor(read *contract.Read) (string, error) {
	path, err := s.folder.Expand(read, nil)
	if err == nil && !isPlainFolder(path) {
		err = contract.NotSent(`the folder %q begins with "~" or has ".." among its parts; write the path in full`, expr.Shorten(path, expr.MaxShown))
	}
	return path, err
}
