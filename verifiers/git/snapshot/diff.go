package snapshot

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Status says what became of a path.
type Status string

// A change of mode or kind alone is Modified.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

var statuses = map[byte]Status{'A': Added, 'M': Modified, 'T': Modified, 'D': Deleted, 'R': Renamed}

// Change is one path that differs between two trees.
type Change struct {
	Path   string `json:"path"`
	Status Status `json:"status"`
	// OldPath is Path unless the file was renamed, so that a check can always hold both to a rule.
	OldPath string `json:"old_path"`
	// Added and Removed count lines, which a Binary file has none of.
	Added   int  `json:"added"`
	Removed int  `json:"removed"`
	Binary  bool `json:"binary"`
}

// The store has no work tree, so no attribute of either tree applies.
func diffArgs(from, to Tree, format ...string) []string {
	return append(append([]string{"diff-tree", "-r", "--find-renames"}, format...), string(from), string(to))
}

// Diff gives every path that differs, in git's order.
func (s *Store) Diff(ctx context.Context, from, to Tree) ([]Change, error) {
	done, err := s.use(ctx, from, to)
	if err != nil {
		return nil, err
	}
	defer done()
	changes := []Change{}
	if from == to {
		return changes, nil
	}
	out, err := s.git.run(ctx, diffArgs(from, to, "-z", "--raw", "--numstat")...)
	if err != nil {
		return nil, err
	}
	// Git lists all paths with their status, and then all again with their lines.
	rest := records(out)
	for len(rest) > 0 && rest[0][0] == ':' {
		status, known := statuses[rest[0][strings.LastIndexByte(rest[0], ' ')+1]]
		if !known {
			return nil, fmt.Errorf("git diff-tree gave a change of an unknown kind: %s", rest[0])
		}
		change := Change{Status: status, OldPath: rest[1]}
		if status == Renamed {
			rest = rest[1:]
		}
		change.Path, rest = rest[1], rest[2:]
		changes = append(changes, change)
	}
	for i := range changes {
		change, counts := &changes[i], strings.SplitN(rest[0], "\t", 3)
		change.Binary = counts[0] == "-"
		change.Added, _ = strconv.Atoi(counts[0])
		change.Removed, _ = strconv.Atoi(counts[1])
		if rest = rest[1:]; change.Status == Renamed {
			rest = rest[2:]
		}
	}
	return changes, nil
}

// Patch gives the unified diff of two trees. If that is longer than limit, it gives the whole lines that fit, and cut is true.
func (s *Store) Patch(ctx context.Context, from, to Tree, limit int) (patch string, cut bool, err error) {
	done, err := s.use(ctx, from, to)
	if err != nil {
		return "", false, err
	}
	defer done()
	var out strings.Builder
	err = s.git.stream(ctx, nil, func(from io.Reader) error {
		_, err := io.Copy(&out, io.LimitReader(from, int64(limit)+1))
		return err
	}, diffArgs(from, to, "--patch")...)
	if patch = out.String(); len(patch) > limit {
		return patch[:strings.LastIndexByte(patch[:limit], '\n')+1], true, err
	}
	return patch, false, err
}
