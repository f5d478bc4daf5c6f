package ledger

import (
	"context"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

// People who use single sign-on are kept among the tokens, with no secret, so that they are listed and revoked as tokens are.

var opNotePerson = defineCommand("note_person", func(t *tx, person readback.Token) (tokenEntry, error) {
	e, known := t.tokens.Get(person.Name)
	if !known {
		e.Name, e.CreatedAt = person.Name, t.Now
	}
	e.Role = person.Role
	t.tokens.Put(e.Name, e)
	t.tokens.endUnbacked(e.Name, t.Now)
	t.AfterCommit(t.term.noteOrphans)
	return e, nil
})

// AdmitPerson refuses an [authority.Person] who is cut off, or was at any time since signing in. It keeps their name and role.
func (l *Ledger) AdmitPerson(ctx context.Context, person readback.Token, signedInAt time.Time) (readback.Token, error) {
	e, err := opToken.Call(ctx, l.node, person.Name)
	if err == nil && e.Role != person.Role {
		e, err = opNotePerson.Call(ctx, l.node, person)
	}
	if err != nil {
		return readback.Token{}, err
	}
	if !e.RevokedAt.IsZero() || signedInAt.Before(e.ReadmittedAt) {
		return readback.Token{}, readback.Forbiddenf("an admin has cut you off from this server")
	}
	return e.live()
}

var opReadmit = defineCommand("readmit", func(t *tx, name string) (readback.Token, error) {
	e, known := t.tokens.Get(name)
	if !known || !authority.IsPerson(name) {
		return readback.Token{}, readback.NotFoundf(
			"nobody named %.300q has used single sign-on; a token that was revoked stays so", name)
	}
	if !e.RevokedAt.IsZero() {
		e.RevokedAt, e.SuspendedAt, e.ReadmittedAt = time.Time{}, time.Time{}, t.Now
		t.tokens.Put(name, e)
	}
	return e.Token, nil
})

// Readmit lets a person who was cut off sign in again. Their earlier sessions stay ended.
func (l *Ledger) Readmit(ctx context.Context, name string) (readback.Token, error) {
	return opReadmit.Call(ctx, l.node, name)
}
