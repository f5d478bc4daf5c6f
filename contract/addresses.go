package contract

import (
	"bytes"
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
func (f Format) Addresses(canonical []byte) (addresses []Address, _ error) {
	type keys = map[string]json.RawMessage
	var spec struct{ Sources map[string]keys }
	for name, address := range Keep(canonical).Frozen() {
		canonical = bytes.ReplaceAll(canonical, []byte("${address:"+name+"}"), []byte(address)) // no address needs escaping
	}
	if err := json.Unmarshal(canonical, &spec); err != nil {
		return nil, err
	}
	for _, source := range spec.Sources {
		var fallbacks []keys
		if written := source["fallback"]; written != nil {
			if err := json.Unmarshal(written, &fallbacks); err != nil {
				return nil, err
			}
		}
		for _, step := range append(fallbacks, source) {
			name := prov.BareLocation(f.addressIn(step))
			end := strings.IndexFunc(name+"{", isNotVerbatim)
			_, prefix := prov.SourceNode(name[:end]).Split()
			addresses = append(addresses, Address{Prefix: prefix, Fixed: name != "" && end == len(name), ForEach: source["for_each"] != nil})
		}
	}
	return addresses, nil
}

// addressIn gives "" for a rung that it does not know or cannot read, which rules nothing out.
func (f Format) addressIn(source map[string]json.RawMessage) string {
	for _, rung := range f {
		keys := rung.newKeys()
		if written := source[string(rung.Name)]; written != nil && json.Unmarshal(written, keys) == nil {
			return keys.Address()
		}
	}
	return ""
}

// isNotVerbatim is true of what begins a variable or a secret, and of all that a rung may escape.
func isNotVerbatim(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:/._-", r)
}
