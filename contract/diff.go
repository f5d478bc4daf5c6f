package contract

import (
	"cmp"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
)

// beforeField holds, in a changed item, the item as it was.
const beforeField = "_before"

// eachKey calls visit with the identity of each row. It must be called under m.guard.
func (s *Source) eachKey(ids *identities, rows []ref.Val, visit func(i int, id string, key ref.Val) *fault) *fault {
	m := ids.m
	for i, row := range rows {
		m.globals[slotItem] = row
		key := m.resume(s.key)
		if f, ok := key.(*fault); ok {
			return errorf("the key of %s: %s", s.Name, f).inItem(i, len(rows))
		}
		if kindOf(key) == kindNull {
			return errorf("the key of %s is null", s.Name).inItem(i, len(rows))
		}
		id, err := ids.of(key)
		if err != nil {
			return errorf("the keys of %s: %s", s.Name, err)
		}
		if err := visit(i, id, key); err != nil {
			return err
		}
	}
	return nil
}

func newIdentities() *identities {
	return &identities{m: &machine{globals: make([]ref.Val, firstSourceSlot)}}
}

// keyed gives the identity of each row and the place of each identity. A key that
// two rows share is a fault: no diff could say which of them came or went.
func (s *Source) keyed(ids *identities, rows []ref.Val, when string) ([]string, map[string]int, *fault) {
	keys, places := make([]string, len(rows)), make(map[string]int, len(rows))
	ids.m.steps = 0
	err := s.eachKey(ids, rows, func(i int, id string, key ref.Val) *fault {
		if first, ok := places[id]; ok {
			return errorf("items %d and %d of %s%s share the key %s, so there is no diff", first+1, i+1, when, s.Name, shown{key})
		}
		keys[i], places[id] = id, i
		return nil
	})
	return keys, places, err
}

// diff compares two readings of the source. An absent source has no rows.
func (s *Source) diff(before, now ref.Val) ref.Val {
	ids := newIdentities()
	return ids.m.guard(func() ref.Val {
		oldRows, newRows := rowsOf(before), rowsOf(now)
		oldKeys, oldPlaces, err := s.keyed(ids, oldRows, "before.")
		if err != nil {
			return err
		}
		newKeys, newPlaces, err := s.keyed(ids, newRows, "")
		if err != nil {
			return err
		}
		var added, removed, changed []ref.Val
		var respelled *fault
		for i, row := range newRows {
			place, existed := oldPlaces[newKeys[i]]
			if !existed {
				added = append(added, row)
			} else if differs, doubt := ids.m.differs(oldRows[place], row); doubt != nil {
				respelled = errorf("an item of %s may have changed: %s", s.Name, doubt)
			} else if differs {
				if o, ok := row.(*object); ok {
					row = o.with(beforeField, oldRows[place])
				}
				changed = append(changed, row)
			}
		}
		for i, row := range oldRows {
			if _, remains := newPlaces[oldKeys[i]]; !remains {
				removed = append(removed, row)
			}
		}
		// A row that one reading lacks may only be among those that it did not get.
		oldGap, newGap := ids.m.gap(before), ids.m.gap(now)
		if oldGap != nil {
			added = nil
		}
		if newGap != nil {
			removed = nil
		}
		gap := cmp.Or(newGap, oldGap)
		return objectOf(member{"added", withGap(added, gap, true)}, member{"removed", withGap(removed, gap, true)},
			member{"changed", doubted(newList(changed), func(m *machine) Proof {
				if gap := cmp.Or(m.gapIn(now, before), respelled); gap != nil {
					return unproven("%s", gap)
				}
				return Proof{Basis: readback.BasisPlain}
			})})
	})
}

// Identity tells a row from the source's others: by its key, or else by its id, or else by all that it holds.
func (s *Source) Identity(row Value) (identity string) {
	if s.key != nil {
		ids := newIdentities()
		ids.m.guard(func() ref.Val {
			return s.eachKey(ids, []ref.Val{row.val()}, func(_ int, id string, _ ref.Val) *fault {
				identity = id
				return nil
			})
		})
	} else if o, ok := row.v.(*object); ok {
		for _, m := range o.members {
			if identityName.MatchString(m.name) && m.name != "currency" && kindOf(m.value) != kindNull {
				identity += string(appendJSON(nil, m.value))
			}
		}
	}
	if identity == "" {
		return string(row.JSON())
	}
	return identity
}

// echo finds a row that was read twice, as happens when a list shifts between pages.
// Other trouble with keys is left to diff, so that checks on the rows can still refute.
func (s *Source) echo(rows []ref.Val) (found *fault) {
	ids, places := newIdentities(), make(map[string]int, len(rows))
	ids.m.guard(func() ref.Val {
		s.eachKey(ids, rows, func(i int, id string, key ref.Val) *fault {
			if first, ok := places[id]; ok && identical(rows[first], rows[i]) {
				found = errorf("the item with the key %s was read twice; the list may have shifted between pages", shown{key})
			}
			places[id] = i
			return found
		})
		return nil
	})
	return found
}
