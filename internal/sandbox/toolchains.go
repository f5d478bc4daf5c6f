package sandbox

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Toolchains are the programs and libraries of this machine that a command may use.
type Toolchains struct {
	// Folders are read at their own paths. Some are single files.
	Folders []string
	// Path is the part of the caller's PATH that lies in them.
	Path []string
	// Env leads the programs to their folders.
	Env []string
	// Landmarks are the programs and folders that change when a toolchain, or a Python package, is installed or removed.
	Landmarks []string
}

// Only what is known to hold software is shown. A whole /etc, /opt or /usr/local may hold keys and other people's work.
var (
	systemFolders = strings.Fields(`/bin /sbin /lib /lib32 /lib64
		/usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share
		/usr/local/bin /usr/local/lib /usr/local/lib64 /usr/local/libexec /usr/local/include /usr/local/share
		/etc/alternatives /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release /etc/protocols /etc/services /etc/ssl/certs
		/nix/store /usr/local/Cellar /usr/local/opt /opt/homebrew/bin /opt/homebrew/lib /opt/homebrew/opt /opt/homebrew/Cellar
		/System/Library /System/Cryptexes /Library/Developer/CommandLineTools /Library/Frameworks /private/var/select /private/var/db/timezone`)
	homeFolders = strings.Fields(`.pyenv .nvm/versions .asdf/installs .local/share/mise/installs .local/share/uv/python`)
	// installs gives, for a program, what only its own installation has beside the folder bin.
	installs = map[string][]string{
		"go":      {"pkg/tool"},
		"node":    {"include/node"},
		"python3": {"pyvenv.cfg", "lib/python3*/os.py"},
		"pytest":  {"pyvenv.cfg", "lib/python3*/os.py"},
		"java":    {"lib/modules"},
	}
)

// FindToolchains looks in the system's folders, in those of version managers, and where PATH leads to Go, Node, Python or Java.
// further names other folders to show.
func FindToolchains(ctx context.Context, further ...string) Toolchains {
	t := Toolchains{Folders: slices.Concat(systemFolders, realPaths(further))}
	shared := []string{"/usr", "/usr/local"}
	if home, err := os.UserHomeDir(); err == nil {
		shared = append(shared, home, filepath.Join(home, ".local"))
		for _, name := range homeFolders {
			t.Folders = append(t.Folders, filepath.Join(home, name))
		}
		packages, _ := filepath.Glob(filepath.Join(home, ".pyenv/versions/*/lib/python3*/site-packages"))
		t.Landmarks = packages
		// Cargo keeps its tokens beside these.
		cargo, rustup := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo")), cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup"))
		t.Folders = append(t.Folders, rustup, filepath.Join(cargo, "bin"), filepath.Join(cargo, "registry"), filepath.Join(cargo, "git"))
		t.Landmarks = append(t.Landmarks, filepath.Join(rustup, "toolchains"))
		t.Env = append(t.Env, "CARGO_HOME="+cargo, "RUSTUP_HOME="+rustup)
	}
	shared = append(shared, realPaths(shared)...)
	for program, signs := range installs {
		for _, prefix := range prefixesOf(program) {
			packages, _ := filepath.Glob(filepath.Join(prefix, "lib/python3*/*-packages"))
			t.Landmarks = append(append(t.Landmarks, filepath.Join(prefix, "bin", program)), packages...)
			holds := func(sign string) bool { found, _ := filepath.Glob(filepath.Join(prefix, sign)); return found != nil }
			if slices.ContainsFunc(signs, holds) && !slices.ContainsFunc(shared, func(dir string) bool { return Within(prefix, dir) }) {
				t.Folders = append(t.Folders, prefix)
			}
		}
	}
	// It is asked outside any repository, whose go.mod could make it fetch and run another toolchain.
	ask := exec.CommandContext(ctx, "go", "-C", "/", "env", "GOMODCACHE")
	if said, err := ask.Output(); err == nil {
		modules := strings.TrimSpace(string(said))
		t.Folders, t.Env = append(t.Folders, modules), append(t.Env, "GOMODCACHE="+modules)
	}
	t.Folders, t.Landmarks = outermost(t.Folders), outermost(t.Landmarks)
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/bin", "/bin") {
		if t.has(dir) && !slices.Contains(t.Path, dir) {
			t.Path = append(t.Path, dir)
		}
	}
	return t
}

// prefixesOf gives the folder above a program's own, before and after links are followed.
func prefixesOf(program string) (prefixes []string) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil
	}
	for _, path := range append(realPaths([]string{path}), path) {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(path)))
	}
	return prefixes
}

func (t Toolchains) has(path string) bool {
	return slices.ContainsFunc(t.Folders, func(dir string) bool { return Within(dir, path) })
}

// outermost sorts the paths that exist, and leaves out those within another.
func outermost(paths []string) []string {
	var kept Toolchains
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) && !kept.has(path) {
			kept.Folders = append(kept.Folders, path)
		}
	}
	return kept.Folders
}
