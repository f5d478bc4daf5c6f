// Package command is the command rung: it runs a contract's command in a sandbox, on a copy of a git source's
// snapshot, and says how each test fared beside the opening.
//
// Start at sitting.examine, which chooses the trees to try, and at compare, which holds the rules. A workshop
// keeps what makes the next trial quick: results, a build cache and a spare copy.
package command

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/git"
	"github.com/readback/readback/verifiers/git/snapshot"
	"github.com/readback/readback/verifiers/reading"
)

// Name is the rung's key in a source.
const Name readback.Rung = "command"

// maxWorkshops is how many repositories keep their caches.
const maxWorkshops = 16

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{
		Name: Name, About: "Run a command, such as the tests, in a sandbox on a copy of a git source.", Keys: (*commandSpec)(nil),
		AllOrNothing: true, Recognised: true, FixedKeys: true, NeverLags: true,
	},
	TimesItself: true,
	Open:        open,
}

type reader struct {
	env   *reading.Env
	store func() (*snapshot.Store, error)
	// room bounds the commands that run at once.
	room *semaphore.Weighted
	// life is that of the work that goes on behind readings.
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup
	// ending keeps work from starting once Close waits for it.
	ending sync.RWMutex

	mu sync.Mutex
	// home is the reader's own folder, locked for as long as it is open. It is nil until a command is to run.
	home      *os.File
	workshops *lru.Cache[string, *workshop]
}

func open(env *reading.Env) reading.Reader {
	r := &reader{env: env, store: git.Snapshots(env), room: semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0)/4)))}
	r.life, r.end = context.WithCancel(context.Background())
	r.workshops, _ = lru.NewWithEvict(maxWorkshops, func(_ string, w *workshop) { r.behind(w.clear) }) // only a size below 1 fails
	return r
}

// Close ends the work behind openings, and removes all copies and caches.
func (r *reader) Close() {
	r.ending.Lock()
	r.end()
	r.ending.Unlock()
	r.working.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.home != nil {
		_ = errors.Join(removeAll(r.home.Name()), r.home.Close()) // the next reader sweeps up
		r.home = nil
	}
}

func (r *reader) behind(work func(context.Context)) {
	r.ending.RLock()
	defer r.ending.RUnlock()
	if r.life.Err() == nil {
		r.working.Go(func() { work(r.life) })
	}
}

// discard frees the paths at once, and their disk later.
func (w *workshop) discard(paths ...string) {
	for _, path := range paths {
		if bin := w.dir + "-" + rand.Text(); os.Rename(path, bin) == nil {
			w.behind(func(context.Context) { _ = removeAll(bin) }) // Close removes what is left
		}
	}
}

// Read gives the command's results. At opening it only sets the tests going, so that no agent waits for them.
func (r *reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	req, location, err := r.admit(job)
	if err != nil {
		return expr.Value{}, err
	}
	w, err := r.workshopFor(location, req.source)
	if err != nil {
		return expr.Value{}, fmt.Errorf("there is no folder for the copy: %w", err)
	}
	if job.Opening {
		w.missing.note(req)
		w.prepare(req)
		return expr.Value{}, reading.Unresolvedf(readback.ReasonIncomplete, "an opening does not wait for a command")
	}
	var v value
	if err := w.sit(ctx, func() error {
		s, err := w.begin(ctx, req)
		if err == nil {
			v, err = s.examine(ctx)
		}
		return err
	}); err != nil {
		return expr.Value{}, err
	}
	job.Meter.RanOn(string(v.Tree))
	if v.Comparison != nil && v.blames() {
		w.prepare(req) // for the next attempt
	}
	if err := v.decode(req.decoder, job.Meter); err != nil {
		return expr.Value{}, err
	}
	return job.Whole(v, "results", r.env.Clock.Now())
}

// admit makes the request, if the operator allows commands where the git rung found the repository.
func (r *reader) admit(job reading.Job) (req request, location string, _ error) {
	s := job.Source.Compiled.(*source)
	var repo git.Value
	i := slices.IndexFunc(job.Needs, func(e readback.Evidence) bool { return e.Name == s.in && e.Rung == git.Name })
	if i < 0 || json.Unmarshal(job.Needs[i].Value, &repo) != nil {
		return req, "", reading.Unresolvedf(readback.ReasonWrongType, "%s is not one repository that the git rung read", s.in)
	}
	req = request{source: s, tree: repo.Tree, opening: repo.OpeningTree, opened: job.OpenedAt, newlyIgnored: repo.NewlyIgnored}
	place := repo.Location
	if filepath.IsAbs(place) {
		req.folder = place
	} else {
		place, _, _ = strings.Cut(place, "#")
	}
	job.Meter.Visit(place)
	switch {
	case !allows(r.env.AllowCommands, place):
		return req, "", reading.Unresolvedf(readback.ReasonAuth, "no command may run on %s; the operator allows that with --allow-commands", place)
	case req.folder == "" && len(s.dependencies) > 0:
		return req, "", reading.Unresolvedf(readback.ReasonIncomplete, "a remote has no installed `dependencies`; read a folder, or show them with --toolchain")
	}
	return req, repo.Location, nil
}

// workshopFor keeps folders, a remote's refs and commands apart, so that none can spoil what another builds.
func (r *reader) workshopFor(location string, s *source) (_ *workshop, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := fmt.Sprintf("%q %q %q %q %q", location, s.run, s.report, s.dependencies, s.decoder.Format)
	if w, ok := r.workshops.Get(key); ok {
		return w, nil
	}
	if r.home == nil {
		if r.home, err = r.makeHome(); err != nil {
			return nil, err
		}
	}
	w := &workshop{reader: r, dir: filepath.Join(r.home.Name(), rand.Text()), turn: semaphore.NewWeighted(1)}
	w.cache.dir = filepath.Join(w.dir, "cache")
	if w.remembered, err = lru.New[trialKey, trial](maxRemembered); err == nil {
		r.workshops.Add(key, w)
	}
	return w, err
}

// makeHome also removes the homes that no process holds, which a crash left.
func (r *reader) makeHome() (*os.File, error) {
	dir, err := filepath.Abs(filepath.Join(r.env.CacheDir, "commands"))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	all, err := lock(dir, true)
	if err != nil {
		return nil, err
	}
	defer func() { _ = all.Close() }()
	others, err := all.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	for _, name := range others {
		if left, err := lock(filepath.Join(dir, name), false); err == nil {
			r.behind(func(context.Context) { _ = errors.Join(removeAll(left.Name()), left.Close()) }) // or a later reader will
		}
	}
	if dir, err = os.MkdirTemp(dir, ""); err != nil {
		return nil, err
	}
	return lock(dir, true)
}
