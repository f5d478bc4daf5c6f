package examples

import (
	"embed"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// A Recipe is a set of working contracts for one kind of task.
type Recipe struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Files are in this folder, and are written out under the same names.
	Files    []string  `json:"files"`
	Services []Service `json:"-"`
	Secrets  []Secret  `json:"-"`
	// Next are the commands to run once the secrets are set.
	Next []string `json:"-"`
}

// A Service is a system that a recipe reads.
type Service struct {
	Name string
	// URL is how the files spell the start of its addresses, with no final slash.
	URL string
}

// Placeholder reports whether the service has no address until the user gives one.
func (s Service) Placeholder() bool { return strings.HasSuffix(s.URL, ".example") }

// A Secret is a ${secret:NAME} of a recipe, and what to put in it.
type Secret struct{ Name, Holds string }

// A File is one of a recipe's files, filled in.
type File struct {
	Name string
	Text []byte
}

// Recipes lists them all.
func Recipes() []Recipe {
	return []Recipe{
		code,
		pullRequest,
		github,
		calendar,
		mail,
		pocketsmith,
		refund,
		s3,
		sqlRow,
		university,
	}
}

// Find gives the recipe of that name.
func Find(name string) (Recipe, error) {
	var names []string
	for _, r := range Recipes() {
		if strings.EqualFold(r.Name, name) {
			return r, nil
		}
		names = append(names, r.Name)
	}
	return Recipe{}, fmt.Errorf("there is no recipe %q; the recipes are %s", name, strings.Join(names, ", "))
}

// Render gives the files with base URLs, by service name, in place of the services' own.
func (r Recipe) Render(baseURLs map[string]string) ([]File, error) {
	var names, replacements []string
	for _, s := range r.Services {
		names = append(names, s.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(baseURLs)) {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("%s has no service %q; it reads %s", r.Name, name, strings.Join(names, ", "))
		}
		base, err := cleanBase(baseURLs[name], r.Services[i])
		if err != nil {
			return nil, fmt.Errorf("the base URL of %s %w", name, err)
		}
		replacements = append(replacements, r.Services[i].URL, base)
	}
	replacer := strings.NewReplacer(replacements...)
	var rendered []File
	for _, name := range r.Files {
		text, err := files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		rendered = append(rendered, File{name, []byte(replacer.Replace(string(text)))})
	}
	return rendered, nil
}

// cleanBase admits only what stays plain text in YAML and in a URL template. Its errors
// leave the address out, as it may hold a password.
func cleanBase(text string, of Service) (string, error) {
	scheme, _, _ := strings.Cut(of.URL, "://")
	plain := strings.TrimSuffix(scheme, "s")
	text = strings.TrimRight(strings.TrimSpace(text), "/")
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != plain && u.Scheme != plain+"s":
		return "", fmt.Errorf("must be an address that starts with %ss:// or %[1]s://", plain)
	case u.User != nil:
		return "", errors.New("holds a user or a password; credentials belong in secrets")
	case strings.ContainsAny(text, "?# \t\"'{},$\\"):
		return "", errors.New("must be a host and perhaps a path, with no query, fragment, space, quote, comma or brace")
	}
	return u.String(), nil
}
