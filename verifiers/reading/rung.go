package reading

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/secrets"
)

// Rung is all that the rest of Readback knows of a way to read a source.
type Rung struct {
	contract.Rung
	// InBrowser has its reads counted as a run's time in a browser.
	InBrowser bool
	// TimesItself says that its reader bounds its own work, which may take longer than other sources are given.
	TimesItself bool
	// Open makes a verifier's reader of the rung. It starts nothing until there is something to read.
	Open func(*Env) Reader
}

// Reader reads one job's pages to their end. Its error is a *contract.Unresolved. It must be safe for concurrent use.
type Reader interface {
	Read(ctx context.Context, job Job) (expr.Value, error)
	Close()
}

// Env is what a verifier gives all of its readers.
type Env struct {
	Clock clockwork.Clock
	// Vault keeps logins and tokens. It may be nil.
	Vault secrets.Vault
	// Timeout bounds one request or query to its last byte.
	Timeout time.Duration
	// FileRoots lists the folders that may be read, and Private those that never may.
	FileRoots, Private []string
	// CacheDir is where readers keep files between reads, each in a folder of its own. It may not be there yet.
	CacheDir string
	// AllowCommands lists the folders and remotes on whose code a command may run, and Toolchains further folders that it may read.
	AllowCommands, Toolchains []string
	// Chromium is the browser's executable, if it is not to be looked for.
	Chromium string

	shared []any
}

// Shared gives the one T that an Env's readers have between them, and makes it for the first to ask. It is for use in [Rung.Open].
func Shared[T any](env *Env, create func() T) T {
	for _, v := range env.shared {
		if found, ok := v.(T); ok {
			return found
		}
	}
	created := create()
	env.shared = append(env.shared, created)
	return created
}
