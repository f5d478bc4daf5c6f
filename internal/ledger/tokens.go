package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback/internal/service/authority"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/writer"
)

// tokens owns the tokens and the people, by name.
type tokens struct{ writer.Table[tokenEntry] }

type tokenEntry struct {
	readback.Token
	Hash []byte `json:"hash"`
	// Keys is what a connection has in place of Hash.
	Keys connectionKeys `json:"keys,omitzero"`
	// Lapse says why a capability, or a connection's access secret, has ended.
	Lapse string `json:"lapse,omitempty"`
	// RunOpener carries a capability's [readback.Token.Opener] between servers.
	RunOpener string `json:"run_opener,omitempty"`
	// ReadmittedAt is when a person who had been cut off was last let back in.
	ReadmittedAt time.Time `json:"readmitted_at,omitzero"`
}

func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

var opCreateToken = defineCommand("create_token", (*tx).createToken)

func (t *tx) createToken(e tokenEntry) (readback.Token, error) {
	if old, taken := t.tokens.Get(e.Name); taken {
		if slices.Equal(old.Hash, e.Hash) && slices.Equal(old.Keys.Next, e.Keys.Next) {
			return old.Token, nil
		}
		return readback.Token{}, readback.Conflictf(
			"the token name %q is taken; receipts name their agents, so a name is never used twice, even after revoking", e.Name)
	}
	for _, name := range slices.Concat(e.Grants, e.Contracts) {
		if _, known := t.contracts.current.Get(name); !known {
			return readback.Token{}, noSuchContract(name)
		}
	}
	e.CreatedAt = t.Now
	t.tokens.Put(e.Name, e)
	return e.Token, nil
}

// CreateToken makes a token. Its secret cannot be had again.
func (l *Ledger) CreateToken(ctx context.Context, name string, role readback.Role, grants ...string) (token readback.Token, secret string, err error) {
	return l.IssueToken(ctx, rpc.TokenRequest{Name: name, Role: role, Grants: grants})
}

// IssueToken is [Ledger.CreateToken] for a whole request, which may narrow the token.
func (l *Ledger) IssueToken(ctx context.Context, r rpc.TokenRequest) (token readback.Token, secret string, err error) {
	secret = secrets.Token(r.Name, rand.Text())
	token, err = opCreateToken.Call(ctx, l.node, tokenEntry{Token: readback.Token{Name: r.Name, Role: r.Role, Grants: r.Grants, Scope: r.Scope}, Hash: hashSecret(secret)})
	return token, secret, err
}

var opRevokeToken = defineCommand("revoke_token", func(t *tx, name string) (readback.Token, error) {
	if _, known := t.tokens.Get(name); !known {
		return readback.Token{}, readback.NotFoundf("there is no token named %q", name)
	}
	return t.revoke(name), nil
})

func (ts *tokens) revoke(name string, now time.Time) readback.Token {
	e, _ := ts.Get(name)
	if e.RevokedAt.IsZero() {
		e.RevokedAt = now
		ts.Put(name, e)
		ts.endUnbacked(name, now)
	}
	return e.Token
}

// RevokeToken ends a token, from its next call on. Its runs that wait for a claim are then judged without one.
func (l *Ledger) RevokeToken(ctx context.Context, name string) (readback.Token, error) {
	return opRevokeToken.Call(ctx, l.node, name)
}

var opTokens = defineQuery("tokens", func(w *term, _ none) (tokens []readback.Token, _ error) {
	for _, e := range w.tokens.Committed() {
		tokens = append(tokens, e.asOf(w.Now()).Token)
	}
	slices.SortFunc(tokens, func(a, b readback.Token) int { return strings.Compare(a.Name, b.Name) })
	return tokens, nil
})

// Tokens lists all tokens by name, revoked ones too.
func (l *Ledger) Tokens(ctx context.Context) ([]readback.Token, error) {
	return opTokens.Call(ctx, l.node, none{})
}

var opToken = define("token", func(ctx context.Context, w *term, name string) (tokenEntry, error) {
	if id, ok := readback.CapabilityRun(name); ok {
		return w.capability(ctx, id)
	}
	w.RLock()
	defer w.RUnlock()
	return w.tokens.Committed()[name].asOf(w.Now()), nil
})

// Authenticate gives the live token that has this secret.
func (l *Ledger) Authenticate(ctx context.Context, secret string) (readback.Token, error) {
	name, err := secrets.TokenName(secret)
	if err != nil {
		return readback.Token{}, err
	}
	e, err := opToken.Call(ctx, l.node, name)
	if err != nil {
		return readback.Token{}, err
	}
	if e.Connected() {
		e = e.byAccess(hashSecret(secret), l.Clock.Now())
	} else if subtle.ConstantTimeCompare(e.Hash, hashSecret(secret)) != 1 {
		e = tokenEntry{}
	}
	return e.live()
}

// Token gives the live token of that name, for a sender whom NATS has authenticated.
func (l *Ledger) Token(ctx context.Context, name string) (readback.Token, error) {
	e, err := opToken.Call(ctx, l.node, name)
	if err != nil {
		return readback.Token{}, err
	}
	return e.live()
}

// EndedError refuses a token that is known, but revoked, suspended or lapsed.
type EndedError struct {
	Token string
	*readback.Problem
}

func (e *EndedError) Unwrap() error { return e.Problem }

func (e tokenEntry) live() (readback.Token, error) {
	switch {
	case e.Name == "":
		return readback.Token{}, readback.Unauthenticatedf("this server does not know that token")
	case e.Connected() && e.Lapse != "":
		return readback.Token{}, &EndedError{e.Name, readback.Unauthenticatedf("%s", e.Lapse).Worded(e.Lapse)}
	case e.Connected() && !e.RevokedAt.IsZero():
		return readback.Token{}, &EndedError{e.Name, readback.Unauthenticatedf("the connection %q has ended; connect again", e.Name)}
	case e.Lapse != "":
		return readback.Token{}, &EndedError{e.Name, readback.Unauthenticatedf("%s", e.Lapse).Worded("the capability has ended")}
	case !e.RevokedAt.IsZero():
		return readback.Token{}, &EndedError{e.Name, readback.Unauthenticatedf("token %q has been revoked", e.Name)}
	case e.Suspended():
		return readback.Token{}, &EndedError{e.Name, readback.Unauthenticatedf(
			"token %q is suspended, as the server's records were restored; an admin confirms it with `readback confirm`, using the new admin.token in the server's data folder", e.Name)}
	}
	e.Opener = e.RunOpener
	return e.Token, nil
}

func (ts *tokens) liveAgent(name string) (readback.Token, bool) {
	agent, known := ts.Get(name)
	return agent.Token, known && agent.RevokedAt.IsZero() && authority.Can(agent.Token, authority.Claim)
}

func (ts *tokens) mayWork(name, contract string) bool {
	agent, live := ts.liveAgent(name)
	return live && authority.Covers(agent, contract)
}

func (ts *tokens) ableToWork(agents []string, contract string) []string {
	return slices.DeleteFunc(slices.Clone(agents), func(name string) bool { return !ts.mayWork(name, contract) })
}

// capability stands in for the stored token that a capability does not have. It is empty for an unknown run.
func (w *term) capability(ctx context.Context, id readback.RunID) (tokenEntry, error) {
	r, err := w.Record(ctx, id)
	if err != nil || r == nil || r.Secret == "" {
		return tokenEntry{}, err
	}
	w.RLock()
	defer w.RUnlock()
	opener, agent := w.tokens.Committed()[r.OpenedBy].asOf(w.Now()).Token, w.tokens.Committed()[r.Agent].asOf(w.Now()).Token
	token := authority.Capability(id)
	token.Scope = authority.Shared(opener, agent)
	return tokenEntry{
		Token: token, Hash: hashSecret(r.Capability()), RunOpener: r.OpenedBy,
		Lapse: authority.Lapse(&r.Run, opener, agent, w.Now()),
	}, nil
}
