package snapshot

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// committed gives the files of the head.
func (r *repository) committed(ctx context.Context) (map[string]object, error) {
	if r.head == "" {
		return nil, nil
	}
	return r.git.list(ctx, r.head)
}

// cleanliness grows with each finding, and the worst counts.
type cleanliness int

const (
	clean cleanliness = iota
	inDoubt
	dirty
)

// isClean reports whether the files, the index and the head are the same in every repository of the walk.
// It compares contents, so the bits that tell git to look away from a file count for nothing.
func (w *walk) isClean(ctx context.Context, committed map[string]object) (*bool, error) {
	owned := map[string][]file{"": w.files}
	if len(w.repositories) > 1 {
		owned[""] = nil
		for _, f := range w.files {
			folder := w.owner(f.Path)
			owned[folder] = append(owned[folder], f)
		}
	}
	worst := clean
	for _, folder := range slices.Sorted(maps.Keys(w.repositories)) {
		r := w.repositories[folder]
		if folder != "" {
			outer := w.owner(strings.TrimSuffix(folder, "/"))
			if w.repositories[outer].index[folder[len(outer):len(folder)-1]].object != (object{modeSubmodule, r.head}) {
				return new(false), nil
			}
			var err error
			if committed, err = r.committed(ctx); err != nil {
				return nil, err
			}
		}
		if !maps.EqualFunc(r.index, committed, func(i indexed, o object) bool { return i.object == o && !i.conflicted }) {
			return new(false), nil
		}
		found, err := w.compare(ctx, folder, owned[folder])
		if err != nil {
			return nil, err
		}
		if worst = max(worst, found); worst == dirty {
			return new(false), nil
		}
	}
	if worst == inDoubt {
		return nil, nil
	}
	return new(true), nil
}

// owner gives the folder of the innermost repository that holds a path.
func (w *walk) owner(name string) string {
	for {
		name = name[:strings.LastIndexByte(name, '/')+1]
		if w.repositories[name] != nil {
			return name
		}
		name = name[:len(name)-1]
	}
}

// compare holds the files of the repository at folder against its index.
func (w *walk) compare(ctx context.Context, folder string, files []file) (cleanliness, error) {
	r, worst := w.repositories[folder], clean
	present := make(map[string]bool, len(files))
	var differing []string
	for _, f := range files {
		name := f.Path[len(folder):]
		staged, tracked := r.index[name]
		present[name] = true
		switch {
		case !tracked && w.newlyIgnored[f.Path]:
			worst = inDoubt
		case !tracked, (staged.Mode == modeLink) != (f.Mode == modeLink), staged.Mode == modeSubmodule:
			return dirty, nil
		case staged.Mode != f.Mode && r.config["core.filemode"] != "false":
			return dirty, nil
		case staged.Mode != f.Mode, f.Mode == modeLink && len(staged.ID) != len(f.ID):
			worst = inDoubt
		}
		if tracked && staged.ID != f.ID && f.Mode != modeLink {
			differing = append(differing, name)
		} else if tracked && staged.ID != f.ID && len(staged.ID) == len(f.ID) {
			return dirty, nil
		}
	}
	for name, staged := range r.index {
		switch {
		case present[name], staged.Mode == modeSubmodule && isFolder(filepath.Join(r.git.work, name)):
		case staged.skipped:
			// A sparse checkout looks the same as a removal that git was told to overlook.
			worst = inDoubt
		default:
			return dirty, nil
		}
	}
	found, err := r.compareConverted(ctx, differing)
	return max(worst, found), err
}

func isFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// compareConverted judges files whose bytes are not those of the index. Git may have changed their line
// ends or encoding on checkout, which it can undo. A filter may have too, which only running it could show.
func (r *repository) compareConverted(ctx context.Context, names []string) (cleanliness, error) {
	if len(names) == 0 {
		return clean, nil
	}
	out, err := r.git.feed(ctx, strings.NewReader(strings.Join(names, "\x00")+"\x00"), "check-attr", "--stdin", "-z", "filter")
	if err != nil {
		return inDoubt, err
	}
	worst := clean
	var unfiltered []string
	var paths strings.Builder
	for answer := range slices.Chunk(records(out), 3) {
		if name, filter := answer[0], answer[2]; filter == "unspecified" || filter == "unset" {
			unfiltered = append(unfiltered, name)
			paths.WriteString(quote(name) + "\n")
		} else {
			worst = inDoubt
		}
	}
	if out, err = r.git.feed(ctx, strings.NewReader(paths.String()), "hash-object", "--stdin-paths"); err != nil {
		return inDoubt, err
	}
	if !slices.EqualFunc(unfiltered, strings.Fields(out), func(name, id string) bool { return r.index[name].ID == id }) {
		return dirty, nil
	}
	return worst, nil
}
