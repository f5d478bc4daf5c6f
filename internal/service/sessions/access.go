package sessions

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/readback/readback"
)

// accessLease ends the access of a page that could not say goodbye. It outlasts the
// minute for which a browser may hold back the timers of a hidden tab.
const accessLease = 3 * time.Minute

// An Access is a page's permission to call tools. Its secret is found only under the session that it was issued to.
type Access struct{ Session, Secret string }

func (a Access) pass() pass { return pass{"access." + sessionPass.key(a.Session), accessLease} }

// accessEnded words the end of a pass for the page, and leaves other errors as they are.
func accessEnded(err error) error {
	if errors.Is(err, ErrSignedOut) {
		return readback.Problemf(http.StatusForbidden, "browser access is off")
	}
	return err
}

// StartAccess lets a session's page call the named tools, for as long as it renews the access.
func (s *Store) StartAccess(ctx context.Context, session string, tools []string) (a Access, err error) {
	a.Session = session
	a.Secret, err = s.passes.issue(ctx, a.pass(), holder{Tools: tools})
	return a, err
}

// RenewAccess keeps an access that has not ended.
func (s *Store) RenewAccess(ctx context.Context, a Access) error {
	return accessEnded(s.passes.renew(ctx, a.pass(), a.Secret))
}

// StopAccess deletes whatever revision there is, so a renewal at the same moment cannot save the access.
func (s *Store) StopAccess(ctx context.Context, a Access) error {
	return s.passes.bucket.Delete(ctx, a.pass().key(a.Secret))
}

// chosenTools gives the tools that the person switched on, while both the access and its session hold.
func (s *Store) chosenTools(ctx context.Context, a Access) ([]string, error) {
	if _, err := s.Who(ctx, a.Session); err != nil {
		return nil, accessEnded(err)
	}
	h, _, err := s.passes.find(ctx, a.pass(), a.Secret)
	return h.Tools, accessEnded(err)
}

// A Request is a page's wish to call a tool.
type Request struct {
	// Tool is empty if the person has none of the name that was asked for.
	Tool              string
	Writes, Confirmed bool
	// Run calls the tool as that token.
	Run func(by readback.Token) error
}

// Call makes no call that it has not recorded. The refusal, which may be the tool's own error, is for the model that called.
// An error is for the page, which must then pass on no result, as when the access ended during the call.
func (s *Store) Call(ctx context.Context, a Access, by readback.Token, r Request) (refusal, _ error) {
	chosen, err := s.chosenTools(ctx, a)
	if err != nil {
		return nil, err
	}
	call := Call{ID: rand.Text(), At: s.Clock.Now(), By: by.Name, Tool: r.Tool, Writes: r.Writes}
	switch {
	case r.Tool == "":
		return errors.New("you have no tool of that name"), nil
	case !slices.Contains(chosen, r.Tool):
		return errors.New("the person has not switched that tool on"), s.record(ctx, call, CallNotChosen)
	case r.Writes && !r.Confirmed:
		return errors.New("the person did not confirm this write, so it was not made"), s.record(ctx, call, CallDeclined)
	}
	if err := s.record(ctx, call, CallStarted); err != nil {
		return nil, err
	}
	by.Via = readback.ViaBrowser
	outcome := CallAnswered
	if refusal = r.Run(by); refusal != nil {
		outcome = CallFailed
	}
	if _, err = s.chosenTools(ctx, a); err != nil {
		outcome = CallCutOff
	}
	return refusal, errors.Join(err, s.record(ctx, call, outcome))
}
