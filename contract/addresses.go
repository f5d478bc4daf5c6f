package contract

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/readback/readback/lineage/prov"
)

// An Address is what a contract's text fixes of the places that one rung of a source reads.
type Address struct {
	// Prefix begins the name of each place's [prov.SourceNode]. It is empty if nothing is known.
	Prefix string
	// Fixed is set if Prefix is the whole name.
	Fixed bool
	// ForEach is set if one reading may go to several places.
	ForEach bool
}

// MayBeAt reports whether a place that the rung reads can be the location, or lie beneath it.
func (a Address) MayBeAt(location string) bool {
	prefix, location := strings.ToLower(a.Prefix), strings.ToLower(location)
	return strings.HasPrefix(prefix+"/", strings.TrimSuffix(location, "/")+"/") || !a.Fixed && strings.HasPrefix(location, prefix)
}

// Addresses gives one for each rung of each source of a contract in canonical form.
func Addresses(canonical []byte) (addresses []Address, _ error) {
	type target struct{ URL, DSN, Path string }
	// A rung that is not listed here gets the empty prefix, which rules nothing out.
	type rung struct{ HTTP, Browser, MCP, WebMCP, SQL, File target }
	var spec struct {
		Sources map[string]struct {
			rung
			Fallback []rung
			ForEach  any `json:"for_each"`
		}
	}
	if err := json.Unmarshal(canonical, &spec); err != nil {
		return nil, err
	}
	for _, source := range spec.Sources {
		for _, r := range append(source.Fallback, source.rung) {
			text := cmp.Or(r.HTTP.URL, r.Browser.URL, r.MCP.URL, r.WebMCP.URL, r.SQL.DSN, strings.TrimPrefix(r.File.Path, "./"))
			name := prov.BareLocation(text)
			end := strings.IndexFunc(name+"{", isNotVerbatim)
			_, prefix := prov.SourceNode(name[:end]).Split()
			addresses = append(addresses, Address{Prefix: prefix, Fixed: name != "" && end == len(name), ForEach: source.ForEach != nil})
		}
	}
	return addresses, nil
}

// isNotVerbatim is true of what begins a variable or a secret, and of all that a rung may escape.
func isNotVerbatim(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:/._-", r)
}
