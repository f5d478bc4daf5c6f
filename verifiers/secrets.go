package verifiers

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

const secretVariablePrefix = "READBACK_SECRET_"

// secretSet are those of one contract. They are loaded for each attempt, so a renewed one
// takes effect at the next.
type secretSet struct {
	byName map[string]secret
	scrubber
}

type secret struct {
	value string
	err   error
}

func (c Config) loadSecrets(of *contract.Contract) *secretSet {
	s := &secretSet{byName: map[string]secret{}}
	for _, source := range of.Sources() {
		for _, rung := range source.Ladder {
			for _, name := range rung.Secrets {
				if _, loaded := s.byName[name]; !loaded {
					value, err := c.lookUpSecret(name)
					s.byName[name] = secret{value, err}
					s.learn(value)
				}
			}
		}
	}
	return s
}

// UnsetSecrets names those of a contract's secrets that are missing, empty or unreadable here.
func (v *Verifier) UnsetSecrets(c *contract.Contract) (names []string) {
	for name, s := range v.config.loadSecrets(c).byName {
		if s.err != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c Config) lookUpSecret(name string) (string, error) {
	value, remedy := c.Getenv(secretVariablePrefix+name), "set "+secretVariablePrefix+name
	if value == "" && c.SecretsDir != "" {
		path := filepath.Join(c.SecretsDir, name)
		content, err := os.ReadFile(path) //nolint:gosec // A contract admits only plain words as the names of secrets.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", reading.Unresolvedf(readback.ReasonAuth, "the secret %s cannot be read: %v", name, err)
		}
		value, remedy = string(content), remedy+" or write it to "+path
	}
	// Editors add a byte order mark and a line ending, which are no part of the secret.
	value = strings.TrimRight(strings.TrimPrefix(value, "\uFEFF"), "\r\n")
	if value == "" {
		return "", reading.Unresolvedf(readback.ReasonAuth, "the secret %s is missing or empty; %s", name, remedy)
	}
	return value, nil
}

// of gives the secrets that one source carries.
func (s *secretSet) of(source *contract.Source) (map[string]string, error) {
	own := make(map[string]string, len(source.Secrets))
	for _, name := range source.Secrets {
		if err := s.byName[name].err; err != nil {
			return nil, err
		}
		own[name] = s.byName[name].value
	}
	return own, nil
}
