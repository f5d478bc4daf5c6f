package contract

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback/monitors"
)

// reading keeps what matters of each row. Two rows with one key are a fault, as nothing says which of them changed.
func (w *watch) reading(ids *identities, v ref.Val) (monitors.Reading, *fault) {
	rows := rowsOf(v)
	reading := make(monitors.Reading, len(rows))
	ids.m.steps = 0
	outcome := ids.m.guard(func() ref.Val {
		if f := w.source.eachKey(ids, rows, func(i int, _ string, key ref.Val) *fault {
			item := monitors.Item{Key: watchedValue(key), Fields: make([]monitors.Value, len(w.Fields))}
			if _, taken := reading[item.Key.Meaning]; taken {
				return errorf("two items of %s have the duplicate key %s; choose a key that tells them apart", w.Source, shown{key})
			}
			for k, path := range w.Fields {
				if value := fieldAt(rows[i], path); value != nil {
					item.Fields[k] = watchedValue(value)
				}
			}
			reading[item.Key.Meaning] = item
			return nil
		}); f != nil {
			return f
		}
		return types.True
	})
	f, _ := outcome.(*fault)
	return reading, f
}

// missingField names a watched field that none of the rows has, or nothing.
func (w *watch) missingField(rows []ref.Val) string {
	for _, path := range w.Fields {
		has := func(row ref.Val) bool { return fieldAt(row, path) != nil }
		// A null on the way says nothing of the field's name, so it cannot vouch for rows that lack the field.
		lacks := slices.ContainsFunc(rows, func(row ref.Val) bool { return !has(row) })
		if lacks && !slices.ContainsFunc(rows, func(row ref.Val) bool { return has(row) && fieldAt(row, path) != ref.Val(absent{}) }) {
			return path
		}
	}
	return ""
}

// renamedField finds a watched field that some rows lack, where those rows and no others have a field of the same
// kind in its place. A change to that field would go unseen.
func (w *watch) renamedField(rows []ref.Val) (watched, other string) {
	for _, path := range w.Fields {
		var having, lacking []ref.Val
		for _, row := range rows {
			if fieldAt(row, path) == nil {
				lacking = append(lacking, row)
			} else {
				having = append(having, row)
			}
		}
		if len(having) == 0 || len(lacking) == 0 {
			continue
		}
		for _, candidate := range pathsBeside(lacking[0], path) {
			has := func(row ref.Val) bool { return fieldAt(row, candidate) != nil }
			kinds := []kind{kindOf(fieldAt(having[0], path)), kindOf(fieldAt(lacking[0], candidate))}
			if !w.covers(candidate) && (kinds[0] == kinds[1] || slices.Contains(kinds, kindNull)) &&
				!slices.ContainsFunc(having, has) && !slices.ContainsFunc(lacking, func(row ref.Val) bool { return !has(row) }) {
				return path, candidate
			}
		}
	}
	return "", ""
}

// pathsBeside gives the paths that differ from a missing one only in the name at which it breaks off.
func pathsBeside(row ref.Val, path string) (paths []string) {
	first, rest, deeper := strings.Cut(path, ".")
	if inner, ok := (Value{row}).Field(first); ok && deeper {
		for _, p := range pathsBeside(inner.v, rest) {
			paths = append(paths, first+"."+p)
		}
		return paths
	}
	for _, name := range (Value{row}).Names() {
		if p := strings.TrimSuffix(name+"."+rest, "."); fieldAt(row, p) != nil {
			paths = append(paths, p)
		}
	}
	return paths
}

func (w *watch) covers(path string) bool {
	return slices.ContainsFunc(w.Fields, func(field string) bool { return strings.HasPrefix(path+".", field+".") })
}

func (w *watch) fieldNames() (names []string) {
	for _, path := range w.Fields {
		names = append(append(names, path), strings.Split(path, ".")...)
	}
	return names
}

// gap says why the source, or a list in a watched field, may have rows that were not read.
func (w *watch) gap(v ref.Val) *fault {
	var m machine
	gap, _ := m.guard(func() ref.Val {
		gap := m.gap(v)
		for _, row := range rowsOf(v) {
			for _, path := range w.Fields {
				if field := fieldAt(row, path); gap == nil && field != nil {
					gap = m.gapIn(field)
				}
			}
		}
		return gap
	}).(*fault)
	return gap
}

// blockedField explains a watched field whose path, in some row, meets a value that has no fields.
// To take the field for missing there would hide every change inside that value.
func (w *watch) blockedField(rows []ref.Val) string {
	for _, path := range w.Fields {
		for _, row := range rows {
			if rest, blocked := blockedAt(row, path); blocked && rest == path {
				return fmt.Sprintf("an item is not a map, so it cannot have the watched field %q", path)
			} else if blocked {
				outer := strings.TrimSuffix(path, "."+rest)
				return fmt.Sprintf("in an item, %q is not a map, so the watched field %q cannot reach into it; watch %q itself, or reshape it with items", outer, path, outer)
			}
		}
	}
	return ""
}

// blockedAt follows a path as fieldAt does, and gives what is left of it at a value that is neither a map nor null.
func blockedAt(v ref.Val, path string) (rest string, blocked bool) {
	o, ok := v.(*object)
	if !ok {
		return path, kindOf(v) != kindNull
	}
	if _, direct := o.get(path); direct {
		return "", false
	}
	first, rest, _ := strings.Cut(path, ".")
	if inner, ok := o.get(first); ok {
		return blockedAt(inner, rest)
	}
	return "", false
}

// fieldAt gives nil for a field that is missing, and absent for one behind a null. A name may itself hold dots.
func fieldAt(row ref.Val, path string) ref.Val {
	o, ok := row.(*object)
	if !ok {
		return nil
	}
	if v, ok := o.get(path); ok {
		return v
	}
	first, rest, _ := strings.Cut(path, ".")
	inner, ok := o.get(first)
	if ok && kindOf(inner) == kindNull {
		return absent{}
	}
	return fieldAt(inner, rest)
}

func watchedValue(v ref.Val) monitors.Value {
	return monitors.Value{JSON: appendJSON(nil, v), Meaning: string(appendIdentity(nil, v, false))}
}
