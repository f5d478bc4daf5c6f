package browser

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

// shortestToken keeps plain cookie values, which a page may rightly show, from being scrubbed as secrets.
const shortestToken = 16

// session gives an empty one if there is no login.
func (p *Pool) session(ctx context.Context, job reading.Job, name string) (*login.Session, error) {
	if name == "" {
		return &login.Session{}, nil
	}
	session, err := login.Load(ctx, p.config.Vault, name)
	if errors.Is(err, secrets.ErrNotFound) {
		return nil, reading.Unresolvedf(readback.ReasonAuth, "%v", err)
	} else if err != nil {
		return nil, err
	}
	for _, c := range session.State.Cookies {
		if job.Hide != nil && c.HTTPOnly && len(c.Value) >= shortestToken {
			job.Hide(c.Value)
		}
	}
	return session, nil
}

// handBack ends a loan whose outcome was err: it keeps or discards the tab, and updates the login.
func (p *Pool) handBack(ctx context.Context, b *instance, t *Tab, session *login.Session, err error) error {
	seen, reusable, stateErr := t.retire()
	if reusable && err == nil && t.reads < tabReads {
		b.keep(t)
	} else {
		t.discard()
	}
	cause, _ := errors.AsType[*contract.Unresolved](err)
	switch {
	case session.Name == "":
		return err
	case cause != nil && cause.Reason == readback.ReasonAuth:
		stateErr = session.Expire(ctx, p.config.Clock.Now())
	case stateErr == nil && t.watch.documentHeader() != nil:
		stateErr = session.Refresh(ctx, seen, p.config.Clock.Now())
	}
	if stateErr != nil {
		slog.WarnContext(ctx, "a login could not be kept up to date", "login", session.Name, "error", stateErr)
	}
	return err
}

// retire stops the page for good, and gives the state that it leaves. A tab is reusable only if all
// of that is state which reset can replace.
func (t *Tab) retire() (seen login.State, reusable bool, err error) {
	var left struct {
		Origin  login.Origin `json:"origin"`
		Tainted bool         `json:"tainted"`
	}
	if t.watch.stayedHome() && t.call(t.Page.MainFrame(), "retire", nil, &left) == nil && left.Origin.Origin == t.watch.confines.Origins[0] {
		cookies, err := t.Page.Context().Cookies()
		if err != nil {
			return seen, false, err
		}
		if err := recast(cookies, &t.cookies); err != nil {
			return seen, false, err
		}
		return login.State{Cookies: t.cookies, Origins: []login.Origin{left.Origin}}, !left.Tainted, nil
	}
	if t.watch.confines.Login == "" {
		return seen, false, nil
	}
	state, err := t.Page.Context().StorageState()
	if err == nil {
		err = recast(state, &seen)
	}
	return seen, false, err
}

// reset gives a retired tab the state that a new one would have.
func (t *Tab) reset(origin string, state login.State) error {
	t.reads++
	if !slices.Equal(t.cookies, state.Cookies) {
		var cookies []playwright.OptionalCookie
		if err := errors.Join(recast(state.Cookies, &cookies), send(t.devtools, "Network.clearBrowserCookies", nil)); err != nil {
			return err
		}
		if len(cookies) > 0 {
			if err := t.Page.Context().AddCookies(cookies); err != nil {
				return err
			}
		}
	}
	// The page that was retired vouches only for itself, and not for those before it.
	if t.documents > 1 {
		if err := send(t.devtools, "Storage.clearDataForOrigin", map[string]any{"origin": origin, "storageTypes": "indexeddb,cache_storage,file_systems,service_workers,storage_buckets"}); err != nil {
			return err
		}
	}
	stored := []login.Item{}
	for _, o := range state.Origins {
		if o.Origin == origin {
			stored = append(stored, o.LocalStorage...)
		}
	}
	return t.call(t.Page.MainFrame(), "seed", stored, new(bool))
}

// storageFor leaves out the origins that a read cannot reach.
func storageFor(confines webpage.Confines, state login.State) (storage playwright.OptionalStorageState, err error) {
	state.Origins = slices.DeleteFunc(slices.Clone(state.Origins), func(o login.Origin) bool { return !slices.Contains(confines.Origins, o.Origin) })
	err = recast(state, &storage)
	return storage, err
}
