package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Fetch gives the state of a remote's ref: a branch, a tag, a full ref, a commit's id, or "" for the default branch.
// Opening is the state from which commits are listed, or nil.
func (s *Store) Fetch(ctx context.Context, remote Remote, ref string, opening *State) (state State, err error) {
	err = s.withRemote(ctx, remote, func(f fetcher) error {
		name, id := f.find(ref)
		if id == "" {
			return fmt.Errorf("%q: %w", ref, ErrNoRef)
		}
		if err := f.fetch(ctx, id); err != nil {
			return err
		}
		out, err := s.git.run(ctx, "rev-parse", id+"^{commit}", id+"^{tree}")
		if err != nil {
			return err
		}
		ids := strings.Fields(out)
		state = State{Head: ids[0], Tree: Tree(ids[1]), Clean: new(true), Commits: []Commit{}}
		if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			state.Branch = branch
		}
		if opening != nil {
			state.Commits = s.git.commits(ctx, opening.Head, state.Head)
		}
		return s.keepTree(state.Tree)
	})
	return state, err
}

// Pushed reports whether a branch of the remote has the commit. Only the remote can say:
// whoever works in a folder can set what it remembers of its remotes.
func (s *Store) Pushed(ctx context.Context, remote Remote, commit string) (pushed bool, err error) {
	err = s.withRemote(ctx, remote, func(f fetcher) error {
		var tips []string
		for name, id := range f.refs {
			if strings.HasPrefix(name, "refs/heads/") {
				tips = append(tips, id)
			}
		}
		if pushed = slices.Contains(tips, commit); pushed || len(tips) == 0 || !objectID.MatchString(commit) {
			return nil
		}
		if err := f.fetch(ctx, tips...); err != nil {
			return err
		}
		if _, err := s.git.run(ctx, "cat-file", "-e", commit); saidNo(err) {
			return nil
		}
		beyond, err := s.git.feed(ctx, strings.NewReader(commit+"\n^"+strings.Join(tips, "\n^")+"\n"), "rev-list", "--stdin", "--max-count=1")
		pushed = err == nil && beyond == ""
		return err
	})
	return pushed, err
}

// fetcher is a remote whose refs have just been listed.
type fetcher struct {
	store *Store
	git   git
	// url is the relay's, and kept begins the names of the store's refs for this remote.
	url, kept string
	refs      map[string]string
	// defaultRef is the branch that the remote's HEAD names.
	defaultRef string
}

func (s *Store) withRemote(ctx context.Context, remote Remote, work func(fetcher) error) error {
	done, err := s.use(ctx)
	if err != nil {
		return err
	}
	defer done()
	return remote.relay(ctx, func(url string) error {
		f := fetcher{
			store: s, git: git{dir: s.dir, env: []string{"GIT_ALLOW_PROTOCOL=http"}}, refs: map[string]string{},
			url: url, kept: filepath.Join(remoteRefs, fmt.Sprintf("%.16x-", sha256.Sum256([]byte(remote.Name)))),
		}
		out, err := f.git.run(ctx, "ls-remote", "--symref", url)
		if err != nil {
			return err
		}
		for line := range strings.Lines(out) {
			value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			if target, ok := strings.CutPrefix(value, "ref: "); ok && name == "HEAD" {
				f.defaultRef = target
			} else if objectID.MatchString(value) {
				f.refs[name] = value
			}
		}
		return work(f)
	})
}

// find gives the full name of a ref and its id, which is "" if there is none. No name can stand in for a commit's id.
func (f fetcher) find(ref string) (name, id string) {
	switch {
	case ref == "" || ref == "HEAD":
		return f.defaultRef, f.refs["HEAD"]
	case objectID.MatchString(ref):
		return "", ref
	}
	for _, name := range []string{ref, "refs/heads/" + ref, "refs/tags/" + ref} {
		if id := f.refs[name]; id != "" {
			return name, id
		}
	}
	return "", ""
}

func (f fetcher) fetch(ctx context.Context, ids ...string) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return f.store.touch(f.kept+id) == nil })
	if len(ids) == 0 {
		return nil
	}
	// The remote is told only of commits that came from it.
	if _, err := f.git.feed(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"),
		"fetch", "--quiet", "--stdin", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--negotiation-tip="+f.kept+"*", f.url); err != nil {
		return err
	}
	for _, id := range ids {
		if err := f.store.keep(f.kept+id, []byte(id+"\n")); err != nil {
			return err
		}
	}
	return nil
}
