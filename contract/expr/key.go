package expr

import (
	"cmp"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
)

// Key tells the rows of a source apart.
type Key struct {
	Source string
	// Of gives a row's key. It is nil if the contract states none.
	Of *Expression
}

// beforeField holds, in a changed item, the item as it was.
const beforeField = "_before"

// each calls visit with the identity of each row. It must be called under m.guard.
func (k Key) each(ids *identities, rows []ref.Val, visit func(i int, id string, key ref.Val) *Fault) *Fault {
	m := ids.m
	for i, row := range rows {
		m.Globals[SlotItem] = row
		key := m.resume(k.Of)
		if f, ok := key.(*Fault); ok {
			return Errorf("the key of %s: %s", k.Source, f).inItem(i, len(rows))
		}
		if KindOf(key) == KindNull {
			return Errorf("the key of %s is null", k.Source).inItem(i, len(rows))
		}
		id, err := ids.of(key)
		if err != nil {
			return Errorf("the keys of %s: %s", k.Source, err)
		}
		if err := visit(i, id, key); err != nil {
			return err
		}
	}
	return nil
}

func newIdentities() *identities {
	return &identities{m: NewMachine()}
}

// keyed gives the identity of each row and the place of each identity. A key that
// two rows share is a fault: no diff could say which of them came or went.
func (k Key) keyed(ids *identities, rows []ref.Val, when string) ([]string, map[string]int, *Fault) {
	keys, places := make([]string, len(rows)), make(map[string]int, len(rows))
	ids.m.Refill()
	err := k.each(ids, rows, func(i int, id string, key ref.Val) *Fault {
		if first, ok := places[id]; ok {
			return Errorf("items %d and %d of %s%s share the key %s, so there is no diff", first+1, i+1, when, k.Source, Shown{key})
		}
		keys[i], places[id] = id, i
		return nil
	})
	return keys, places, err
}

// Diff compares two readings of the source. An absent source has no rows.
func (k Key) Diff(before, now ref.Val) ref.Val {
	ids := newIdentities()
	return ids.m.Guard(func() ref.Val {
		oldRows, newRows := RowsOf(before), RowsOf(now)
		oldKeys, oldPlaces, err := k.keyed(ids, oldRows, "before.")
		if err != nil {
			return err
		}
		newKeys, newPlaces, err := k.keyed(ids, newRows, "")
		if err != nil {
			return err
		}
		var added, removed, changed []ref.Val
		var respelled *Fault
		for i, row := range newRows {
			place, existed := oldPlaces[newKeys[i]]
			if !existed {
				added = append(added, row)
			} else if differs, doubt := ids.m.differs(oldRows[place], row); doubt != nil {
				respelled = Errorf("an item of %s may have changed: %s", k.Source, doubt)
			} else if differs {
				if o, ok := row.(*Object); ok {
					row = o.With(beforeField, oldRows[place])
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
		oldGap, newGap := ids.m.Gap(before), ids.m.Gap(now)
		if oldGap != nil {
			added = nil
		}
		if newGap != nil {
			removed = nil
		}
		gap := cmp.Or(newGap, oldGap)
		return ObjectOf(Member{"added", WithGap(added, gap, true)}, Member{"removed", WithGap(removed, gap, true)},
			Member{"changed", Doubted(NewList(changed), func(m *Machine) Proof {
				if gap := cmp.Or(m.GapIn(now, before), respelled); gap != nil {
					return Unproven("%s", gap)
				}
				return Proof{Basis: readback.BasisPlain}
			})})
	})
}

// Identity tells a row from the source's others: by its key, or else by its id, or else by all that it holds.
func (k Key) Identity(row Value) (identity string) {
	if k.Of != nil {
		ids := newIdentities()
		ids.m.Guard(func() ref.Val {
			return k.each(ids, []ref.Val{row.Val()}, func(_ int, id string, _ ref.Val) *Fault {
				identity = id
				return nil
			})
		})
	} else if o, ok := row.Raw.(*Object); ok {
		for _, m := range o.Members {
			if identityName.MatchString(m.Name) && m.Name != "currency" && KindOf(m.Value) != KindNull {
				identity += string(AppendJSON(nil, m.Value))
			}
		}
	}
	if identity == "" {
		return string(row.JSON())
	}
	return identity
}

// Echo finds a row that was read twice, as happens when a list shifts between pages.
// Other trouble with keys is left to diff, so that checks on the rows can still refute.
func (k Key) Echo(rows []ref.Val) (found *Fault) {
	ids, places := newIdentities(), make(map[string]int, len(rows))
	ids.m.Guard(func() ref.Val {
		k.each(ids, rows, func(i int, id string, key ref.Val) *Fault {
			if first, ok := places[id]; ok && Identical(rows[first], rows[i]) {
				found = Errorf("the item with the key %s was read twice; the list may have shifted between pages", Shown{key})
			}
			places[id] = i
			return found
		})
		return nil
	})
	return found
}

// Keys tells the rows of several readings of one source apart, by what their keys mean.
type Keys struct {
	key Key
	ids *identities
}

// Across begins a comparison of readings.
func (k Key) Across() Keys { return Keys{k, newIdentities()} }

// Each visits the key of each row of one reading, until there is a fault.
func (k Keys) Each(rows []ref.Val, visit func(i int, key ref.Val) *Fault) *Fault {
	k.ids.m.Refill()
	f, _ := k.ids.m.Guard(func() ref.Val {
		return k.key.each(k.ids, rows, func(i int, _ string, key ref.Val) *Fault { return visit(i, key) })
	}).(*Fault)
	return f
}
