package monitors

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// reading keeps what matters of each row. Two rows with one key are a fault, as nothing says which of them changed.
func (w Watch) reading(keys expr.Keys, v ref.Val) (picture, *expr.Fault) {
	rows := expr.RowsOf(v)
	reading := make(picture, len(rows))
	return reading, keys.Each(rows, func(i int, key ref.Val) *expr.Fault {
		item := row{Key: watchedValue(key), Fields: make([]cell, len(w.Fields))}
		if _, taken := reading[item.Key.Meaning]; taken {
			return expr.Errorf("two items of %s have the duplicate key %s; choose a key that tells them apart", w.Source, expr.Shown{Value: key})
		}
		for k, path := range w.Fields {
			if value := FieldAt(rows[i], path); value != nil {
				item.Fields[k] = watchedValue(value)
			}
		}
		reading[item.Key.Meaning] = item
		return nil
	})
}

// Flaw says why a value that was read to its end is no picture of the watched source. The reason is empty if it is one.
func (w Watch) Flaw(v ref.Val) (_ readback.Reason, detail string) {
	if gap := w.gap(v); gap != nil {
		return readback.ReasonUnproven, expr.OneLine(gap.String())
	}
	if _, f := w.reading(w.Key.Across(), v); f != nil {
		return readback.ReasonWrongType, expr.OneLine(f.String())
	}
	if why := w.blockedField(expr.RowsOf(v)); why != "" {
		return readback.ReasonWrongType, why
	}
	if field := w.missingField(expr.RowsOf(v)); field != "" {
		return readback.ReasonWrongType, fmt.Sprintf("no item has the watched field %q; it may be misspelt, or the source may have renamed it", field)
	}
	if field, other := w.renamedField(expr.RowsOf(v)); field != "" {
		return readback.ReasonWrongType, fmt.Sprintf(
			"the items that lack the watched field %q all have %q, and no other item has; it may be the same field under another name, so watch both", field, other)
	}
	return "", ""
}

// missingField names a watched field that none of the rows has, or nothing.
func (w Watch) missingField(rows []ref.Val) string {
	for _, path := range w.Fields {
		has := func(row ref.Val) bool { return FieldAt(row, path) != nil }
		// A null on the way says nothing of the field's name, so it cannot vouch for rows that lack the field.
		lacks := slices.ContainsFunc(rows, func(row ref.Val) bool { return !has(row) })
		if lacks && !slices.ContainsFunc(rows, func(row ref.Val) bool { return has(row) && FieldAt(row, path) != ref.Val(expr.Absent{}) }) {
			return path
		}
	}
	return ""
}

// renamedField finds a watched field that some rows lack, where those rows and no others have a field of the same
// kind in its place. A change to that field would go unseen.
func (w Watch) renamedField(rows []ref.Val) (watched, other string) {
	for _, path := range w.Fields {
		var having, lacking []ref.Val
		for _, row := range rows {
			if FieldAt(row, path) == nil {
				lacking = append(lacking, row)
			} else {
				having = append(having, row)
			}
		}
		if len(having) == 0 || len(lacking) == 0 {
			continue
		}
		for _, candidate := range pathsBeside(lacking[0], path) {
			has := func(row ref.Val) bool { return FieldAt(row, candidate) != nil }
			kinds := []expr.Kind{expr.KindOf(FieldAt(having[0], path)), expr.KindOf(FieldAt(lacking[0], candidate))}
			if !w.covers(candidate) && (kinds[0] == kinds[1] || slices.Contains(kinds, expr.KindNull)) &&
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
	if inner, ok := (expr.Value{Raw: row}).Field(first); ok && deeper {
		for _, p := range pathsBeside(inner.Raw, rest) {
			paths = append(paths, first+"."+p)
		}
		return paths
	}
	for _, name := range (expr.Value{Raw: row}).Names() {
		if p := strings.TrimSuffix(name+"."+rest, "."); FieldAt(row, p) != nil {
			paths = append(paths, p)
		}
	}
	return paths
}

func (w Watch) covers(path string) bool {
	return slices.ContainsFunc(w.Fields, func(field string) bool { return strings.HasPrefix(path+".", field+".") })
}

// FieldNames lists the watched paths, and each name along them.
func (w Watch) FieldNames() (names []string) {
	for _, path := range w.Fields {
		names = append(append(names, path), strings.Split(path, ".")...)
	}
	return names
}

// gap says why the source, or a list in a watched field, may have rows that were not read.
func (w Watch) gap(v ref.Val) *expr.Fault {
	var m expr.Machine
	gap, _ := m.Guard(func() ref.Val {
		gap := m.Gap(v)
		for _, row := range expr.RowsOf(v) {
			for _, path := range w.Fields {
				if field := FieldAt(row, path); gap == nil && field != nil {
					gap = m.GapIn(field)
				}
			}
		}
		return gap
	}).(*expr.Fault)
	return gap
}

// blockedField explains a watched field whose path, in some row, meets a value that has no fields.
// To take the field for missing there would hide every change inside that value.
func (w Watch) blockedField(rows []ref.Val) string {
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
	o, ok := v.(*expr.Object)
	if !ok {
		return path, expr.KindOf(v) != expr.KindNull
	}
	if _, direct := o.Lookup(path); direct {
		return "", false
	}
	first, rest, _ := strings.Cut(path, ".")
	if inner, ok := o.Lookup(first); ok {
		return blockedAt(inner, rest)
	}
	return "", false
}

// FieldAt gives nil for a field that is missing, and absent for one behind a null. A name may itself hold dots.
func FieldAt(row ref.Val, path string) ref.Val {
	o, ok := row.(*expr.Object)
	if !ok {
		return nil
	}
	if v, ok := o.Lookup(path); ok {
		return v
	}
	first, rest, _ := strings.Cut(path, ".")
	inner, ok := o.Lookup(first)
	if ok && expr.KindOf(inner) == expr.KindNull {
		return expr.Absent{}
	}
	return FieldAt(inner, rest)
}

func watchedValue(v ref.Val) cell {
	return cell{JSON: expr.AppendJSON(nil, v), Meaning: string(expr.AppendIdentity(nil, v, false))}
}
