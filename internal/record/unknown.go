package record

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback/internal/wire"
)

// Unknown holds the members, at any depth, that a newer server stored in one value and this one has no field for.
// It is never changed, so revisions share it. A nil *Unknown holds nothing, and costs nothing.
type Unknown struct {
	// stored is the value as it was read, and known is the same value as this server would store it.
	stored, known jsontext.Value
	// replaced has the paths of values that have been made anew since. Their old members say nothing of the new value.
	replaced []string
}

// Marshal encodes a revision of the value, with the unknown members where they were.
func (u *Unknown) Marshal(v any) ([]byte, error) {
	revised, err := wire.Marshal(v)
	if u == nil || err != nil {
		return revised, err
	}
	return u.merge("", u.stored, u.known, revised)
}

func (u *Unknown) without(paths ...string) *Unknown {
	if u == nil {
		return nil
	}
	return &Unknown{u.stored, u.known, slices.Concat(u.replaced, paths)}
}

// merge adds to revised what stored has and known lacks.
func (u *Unknown) merge(path string, stored, known, revised jsontext.Value) (jsontext.Value, error) {
	switch kind := revised.Kind(); {
	case bytes.Equal(stored, known), stored.Kind() != kind, known.Kind() != kind, slices.Contains(u.replaced, path):
	case kind == '{':
		return u.mergeObject(path, stored, known, revised)
	case kind == '[':
		return u.mergeArray(path, stored, known, revised)
	}
	return revised, nil
}

func (u *Unknown) mergeObject(path string, values ...jsontext.Value) (jsontext.Value, error) {
	stored, known, revised, err := split[map[string]jsontext.Value](values)
	if err != nil {
		return nil, err
	}
	for name, was := range stored {
		switch {
		case known[name] == nil && revised[name] == nil:
			revised[name] = was
		case known[name] != nil && revised[name] != nil:
			if revised[name], err = u.merge(path+"/"+name, was, known[name], revised[name]); err != nil {
				return nil, err
			}
		}
	}
	return wire.Marshal(revised)
}

// mergeArray follows an unchanged item wherever it has moved. A changed one is known by its place, unless some item has moved.
func (u *Unknown) mergeArray(path string, values ...jsontext.Value) (jsontext.Value, error) {
	stored, known, revised, err := split[[]jsontext.Value](values)
	if err != nil {
		return nil, err
	}
	from, moved := make([]int, len(revised)), false
	for i, item := range revised {
		same := func(old jsontext.Value) bool { return bytes.Equal(old, item) }
		if from[i] = i; i >= len(known) || !same(known[i]) {
			from[i] = slices.IndexFunc(known, same)
			moved = moved || from[i] >= 0
		}
	}
	for i, old := range from {
		if old < 0 && !moved {
			old = i
		}
		if old < 0 || old >= min(len(stored), len(known)) {
			continue
		}
		if revised[i], err = u.merge(path+"/*", stored[old], known[old], revised[i]); err != nil {
			return nil, err
		}
	}
	return wire.Marshal(revised)
}

func split[T any](values []jsontext.Value) (stored, known, revised T, err error) {
	for i, into := range []*T{&stored, &known, &revised} {
		if err = wire.Unmarshal(values[i], into); err != nil {
			break
		}
	}
	return stored, known, revised, err
}
