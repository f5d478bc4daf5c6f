package login

import (
	"bytes"
	"slices"
)

// merge applies to stored the changes that one reader saw, from base to seen.
// Where another reader has changed the same thing meanwhile, the later write-back stands, unless it is a removal:
// a site clears a cookie that it has just replaced when a slower reader still shows the old one.
func merge(base, seen, stored State) State {
	merged := State{Cookies: mergeBy(base.Cookies, seen.Cookies, stored.Cookies, func(c Cookie) [4]string {
		return [4]string{c.Name, c.Domain, c.Path, c.PartitionKey}
	})}
	origins := slices.Clone(stored.Origins)
	for _, o := range seen.Origins {
		if find(origins, o.Origin).Origin == "" {
			origins = append(origins, Origin{Origin: o.Origin})
		}
	}
	for _, o := range origins {
		// An origin that the reader does not report is one that it did not look at.
		if was, now := find(base.Origins, o.Origin), find(seen.Origins, o.Origin); now.Origin != "" {
			o.LocalStorage = mergeBy(was.LocalStorage, now.LocalStorage, o.LocalStorage, func(i Item) string { return i.Name })
			if now.IndexedDB != nil && !bytes.Equal(was.IndexedDB, now.IndexedDB) {
				o.IndexedDB = now.IndexedDB
			}
		}
		if len(o.LocalStorage) > 0 || o.IndexedDB != nil {
			merged.Origins = append(merged.Origins, o)
		}
	}
	return merged
}

func find(origins []Origin, origin string) Origin {
	if i := slices.IndexFunc(origins, func(o Origin) bool { return o.Origin == origin }); i >= 0 {
		return origins[i]
	}
	return Origin{}
}

func mergeBy[T, K comparable](base, seen, stored []T, key func(T) K) (merged []T) {
	index := func(list []T) map[K]T {
		m := make(map[K]T, len(list))
		for _, v := range list {
			m[key(v)] = v
		}
		return m
	}
	was, now, kept := index(base), index(seen), index(stored)
	for _, v := range stored {
		switch current, present := now[key(v)]; {
		case present && current != was[key(v)]:
			merged = append(merged, current)
		case present || v != was[key(v)]:
			merged = append(merged, v)
		}
	}
	for _, v := range seen {
		if _, present := kept[key(v)]; !present && v != was[key(v)] {
			merged = append(merged, v)
		}
	}
	return merged
}
