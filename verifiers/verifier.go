// Package verifiers gathers evidence: it reads a contract's sources with Readback's own credentials.
//
// Start with Verifier.Read. Dependencies, for_each, secrets and concurrency are handled here,
// the same for every rung; a rung knows only its keys and how to read one chain of pages. Package rungs lists them,
// package reading has what each works with, and package replies the rules that all hold a reply to.
package verifiers

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/adrg/xdg"
	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/verifiers/browser"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/rungs"
)

const (
	// DefaultPageTimeout is the PageTimeout of a Config that has none.
	DefaultPageTimeout = 30 * time.Second
	// sourceTimeout bounds all pages of a source. Like PageTimeout, it starts once the read has a slot.
	sourceTimeout = 10 * time.Minute
)

// Config says where a Verifier finds its secrets and the time. The zero value is ready for use.
type Config struct {
	// Pace is that of [admission.Pacer], for large readings.
	Pace uint32
	// SecretsDir is an optional folder with one file per secret. The environment comes first.
	SecretsDir string
	// Getenv looks up READBACK_SECRET_NAME. It defaults to os.Getenv.
	Getenv func(string) string
	// Addresses has what contracts call ${address:NAME}. A contract that was applied with others is not read.
	Addresses contract.Deployment
	// Clock stamps evidence. It defaults to the real one, by which time-outs always run.
	Clock clockwork.Clock
	// Vault keeps browser logins and rotated tokens. Without one, sources that need it are unresolved.
	Vault secrets.Vault
	// FileRoots lists the folders that file, git and SQLite sources may read. DataDir is never among them.
	FileRoots []string
	DataDir   string
	// CacheDir holds snapshots of repositories and the like. It defaults to a folder in the user's cache.
	CacheDir string
	// AllowCommands lists the folders, and the addresses of remotes, at or under which command sources may run. By default none may.
	AllowCommands []string
	// Toolchains lists folders that a command may read, besides those of the system and of the usual languages.
	Toolchains []string
	// Chromium is the browser's executable. By default it is looked for.
	Chromium string
	// PageTimeout bounds one request or query to its last byte, and the wait for a rendered page to be complete.
	PageTimeout time.Duration
	// Rates holds the most requests a second for some origins, whatever contracts say.
	Rates reading.Rates
	// Proxy, if set, replaces the environment's for all HTTP requests but a browser's.
	Proxy *url.URL
	// Own has, by origin, how to reach a server that is known by other means than the system's authorities.
	Own map[string]http.RoundTripper
}

// Verifier reads sources. It is safe for concurrent use, and keeps nothing between calls but
// connections and what origins have said of their limits.
type Verifier struct {
	config  Config
	readers map[readback.Rung]reading.Reader
	lanes   *lanes
	large   *semaphore.Weighted
	pace    *admission.Pacer
	limiter *reading.Limiter
	// browsers are those that the readers share.
	browsers *browser.Pool
}

// New makes a Verifier.
func New(config Config) *Verifier {
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	config.PageTimeout = cmp.Or(max(config.PageTimeout, 0), DefaultPageTimeout)
	config.CacheDir = cmp.Or(config.CacheDir, filepath.Join(xdg.CacheHome, "readback", "sources"))
	env := &reading.Env{
		Clock: config.Clock, Vault: config.Vault, Timeout: config.PageTimeout, Chromium: config.Chromium,
		FileRoots: config.FileRoots, Private: []string{config.DataDir, config.SecretsDir, config.CacheDir}, CacheDir: config.CacheDir,
		AllowCommands: config.AllowCommands, Toolchains: config.Toolchains,
	}
	readers := map[readback.Rung]reading.Reader{}
	for _, rung := range rungs.All {
		readers[rung.Name] = rung.Open(env)
	}
	requests := reading.NewLimiter(config.Clock, config.Rates)
	requests.UseOwn(config.Own)
	if config.Proxy != nil {
		requests.UseProxy(config.Proxy)
	}
	return &Verifier{
		config:   config,
		readers:  readers,
		limiter:  requests,
		lanes:    newLanes(briskReads, maxReads, patience),
		large:    semaphore.NewWeighted(largeReadings),
		pace:     &admission.Pacer{Calls: config.Pace},
		browsers: browser.PoolOf(env),
	}
}

// Close drops idle connections. Reads in progress end with their contexts.
func (v *Verifier) Close() {
	for _, r := range v.readers {
		r.Close()
	}
	v.limiter.Close()
}

// Read makes one attempt at every source, and gives their evidence in the contract's order.
// A failure is unresolved evidence; retrying is up to the caller.
func (v *Verifier) Read(ctx context.Context, c *contract.Contract, facts contract.Facts) []readback.Evidence {
	return v.readAll(ctx, c, facts, c.Sources())
}

// ReadBefore is Read for the sources that are used through before or diff, and those that they need.
func (v *Verifier) ReadBefore(ctx context.Context, c *contract.Contract, facts contract.Facts) []readback.Evidence {
	facts.Opening = true
	later := func(s *contract.Source) bool { return !s.AtOpening }
	return v.readAll(ctx, c, facts, slices.DeleteFunc(slices.Clone(c.Sources()), later))
}

func (v *Verifier) readAll(ctx context.Context, c *contract.Contract, facts contract.Facts, sources []*contract.Source) (evidence []readback.Evidence) {
	// Only the end of ctx fails it, and the sources that were stopped are then unresolved.
	_ = v.WithRoom(ctx, c, func(ctx context.Context) error {
		evidence = v.readOnce(ctx, c, facts, sources)
		return nil
	})
	return evidence
}

// readOnce starts each source as soon as those that it needs have ended.
func (v *Verifier) readOnce(ctx context.Context, c *contract.Contract, facts contract.Facts, sources []*contract.Source) []readback.Evidence {
	a := attempt{Verifier: v, contract: c, facts: facts, secrets: v.config.loadSecrets(c)}
	evidence := make([]readback.Evidence, len(sources))
	ended := make([]sync.WaitGroup, len(sources))
	for i, source := range sources {
		read := func() {
			var needs []readback.Evidence
			for j, earlier := range sources[:i] {
				if source.MayNeed(earlier.Name) {
					ended[j].Wait()
					needs = append(needs, evidence[j])
				}
			}
			evidence[i] = a.readSource(ctx, source, needs)
			for _, need := range needs {
				evidence[i].Needs = append(evidence[i].Needs, need.Name)
			}
		}
		if i == len(sources)-1 {
			read() // no source waits for the last, and a new goroutine would have to grow its stack
		} else {
			ended[i].Go(read)
		}
	}
	for i := range ended {
		ended[i].Wait()
	}
	a.scrubValues(evidence)
	a.fitLocations(evidence)
	return evidence
}
