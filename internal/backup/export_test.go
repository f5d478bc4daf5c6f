package backup

import "io"

// Rewrite copies a backup with its digests made anew. Change may rename a member, or drop it by giving no name.
func Rewrite(out io.Writer, r *Reader, change func(path string) string) error {
	w, err := newWriter(out, r.Manifest)
	if err != nil {
		return err
	}
	err = r.each(func(m member) error {
		if path := change(m.kind + "/" + m.name); path != "" {
			return w.add(path, m.data)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.finish()
}
