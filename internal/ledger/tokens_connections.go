package ledger

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/authority"
)

// A connection is a token whose secret changes. It begins with a code, which buys an access secret and a
// refresh secret; each refresh secret buys the next pair. The writer applies these trades one at a time.

const (
	codeLifetime = 5 * time.Minute
	// AccessLifetime is how long a connection's access secret works.
	AccessLifetime = time.Hour
	// repeatWindow is how long a refresh may be sent again: its reply may have been lost, or two processes may share it.
	repeatWindow = time.Minute
)

// connectionKeys holds only hashes, and a salt that is of no use without the secret that was last traded.
type connectionKeys struct {
	// Next is of the code or refresh secret that buys the next pair, and Spent of the one that bought the last.
	Next  []byte `json:"next"`
	Spent []byte `json:"spent,omitempty"`
	// Line is of the part that all of the connection's refresh secrets share. By it an old one is told from a guess.
	Line     []byte    `json:"line,omitempty"`
	Salt     string    `json:"salt,omitempty"`
	TradedAt time.Time `json:"traded_at,omitzero"`
	// Access has the last two access secrets, so that a refresh fails no call that is under way.
	Access []accessKey `json:"access,omitempty"`
}

type accessKey struct {
	Hash    []byte    `json:"hash"`
	Expires time.Time `json:"expires"`
}

// hashWith binds a secret to what must be shown along with it.
func hashWith(secret, binding string) []byte { return hashSecret(string(hashSecret(binding)) + secret) }

// asOf shows a connection whose time is up as revoked.
func (e tokenEntry) asOf(now time.Time) tokenEntry {
	if e.Connected() && e.RevokedAt.IsZero() && !now.Before(e.Connection.EndsAt) {
		e.RevokedAt = e.Connection.EndsAt
	}
	return e
}

// byAccess gives the connection if the hash is of one of its access secrets, and else nobody.
func (e tokenEntry) byAccess(hash []byte, now time.Time) tokenEntry {
	i := slices.IndexFunc(e.Keys.Access, func(key accessKey) bool { return hmac.Equal(key.Hash, hash) })
	if i < 0 {
		return tokenEntry{}
	}
	if _, err := e.live(); err == nil && !now.Before(e.Keys.Access[i].Expires) {
		e.Lapse = "the access token has expired; refresh it"
	}
	return e
}

// backing refuses a connection that its person could not make now.
func (ts *tokens) backing(connection readback.Token) error {
	e, _ := ts.Get(connection.Connection.By)
	person, err := e.live()
	if err != nil {
		return err
	}
	return authority.RequireConnector(person, connection.Role)
}

// endUnbacked revokes those of a person's connections that they could not make now.
func (ts *tokens) endUnbacked(person string, now time.Time) {
	for name, e := range ts.Committed() {
		if e.Connection.By == person && ts.backing(e.Token) != nil {
			ts.revoke(name, now)
		}
	}
}

var opConnect = defineCommand("connect", func(t *tx, e tokenEntry) (readback.Token, error) {
	if err := t.tokens.backing(e.Token); err != nil {
		return readback.Token{}, err
	}
	e.Connection.EndsAt = t.Now.Add(codeLifetime)
	return t.createToken(e)
})

// Connect makes a token that is a connection. The code is good once, soon, and only along with the binding.
func (l *Ledger) Connect(ctx context.Context, token readback.Token, binding string) (code string, _ error) {
	code = secrets.Token(token.Name, rand.Text())
	_, err := opConnect.Call(ctx, l.node, tokenEntry{Token: token, Keys: connectionKeys{Next: hashWith("code "+code, binding)}})
	return code, err
}

// Credentials are a connection's secrets.
type Credentials struct {
	Token           readback.Token
	Access, Refresh string
}

// A trade has the hashes of what a client showed, and of what it is to get.
type trade struct {
	Name   string
	IsCode bool
	Shown  []byte
	Line   []byte
	Salt   string
	// Access and Next follow from the salt and the secret that was shown.
	Access, Next []byte
}

type traded struct {
	Token readback.Token
	Salt  string
	// Reused is set if the connection was revoked instead. An error would have changed nothing.
	Reused bool
}

var errNoSuchGrant = readback.Unauthenticatedf("that code or refresh token is unknown, or was issued for another client_id, redirect_uri or code_verifier")

var opTrade = defineCommand("trade", func(t *tx, r trade) (traded, error) {
	e, _ := t.tokens.Get(r.Name)
	keys := e.Keys
	next, spent := hmac.Equal(keys.Next, r.Shown), hmac.Equal(keys.Spent, r.Shown)
	if !next && !spent && (r.IsCode || !hmac.Equal(keys.Line, r.Line)) {
		return traded{}, errNoSuchGrant
	}
	if _, err := e.asOf(t.Now).live(); err != nil {
		return traded{}, err
	}
	if err := t.tokens.backing(e.Token); err != nil {
		return traded{}, err
	}
	switch {
	case spent && (r.Salt == keys.Salt || !r.IsCode && t.Now.Sub(keys.TradedAt) < repeatWindow):
		return traded{Token: e.Token, Salt: keys.Salt}, nil
	case !next:
		return traded{Token: t.revoke(e.Name), Reused: true}, nil
	case r.IsCode:
		e.Connection.EndsAt = t.Now.Add(authority.ConnectionLifetime)
	}
	e.Keys = connectionKeys{
		Next: r.Next, Spent: r.Shown, Line: r.Line, Salt: r.Salt, TradedAt: t.Now,
		Access: slices.Concat([]accessKey{{r.Access, t.Now.Add(AccessLifetime)}}, keys.Access[:min(1, len(keys.Access))]),
	}
	t.tokens.Put(e.Name, e)
	return traded{Token: e.Token, Salt: r.Salt}, nil
})

// Redeem trades a code from [Ledger.Connect] for a connection's first secrets, which only that client can refresh.
func (l *Ledger) Redeem(ctx context.Context, code, binding, client string) (Credentials, error) {
	return l.trade(ctx, code, client, trade{IsCode: true, Shown: hashWith("code "+code, binding)})
}

// Refresh trades a refresh secret for the next pair. One that was traded long ago has two holders, and ends the connection.
func (l *Ledger) Refresh(ctx context.Context, refresh, client string) (Credentials, error) {
	return l.trade(ctx, refresh, client, trade{Shown: hashWith("refresh "+refresh, client)})
}

func (l *Ledger) trade(ctx context.Context, shown, client string, r trade) (c Credentials, err error) {
	if r.Name, err = secrets.TokenName(shown); err != nil {
		return c, errNoSuchGrant
	}
	pair := func(salt string) (access, refresh string) {
		derive := func(purpose string) string {
			mac := hmac.New(sha256.New, []byte(salt))
			mac.Write([]byte(purpose + shown))
			return hex.EncodeToString(mac.Sum(nil)[:16])
		}
		line := lineOf(shown)
		if r.IsCode {
			line = secrets.Token(r.Name, derive("line"))
		}
		return secrets.Token(r.Name, derive("access")), line + "." + derive("refresh")
	}
	r.Salt = rand.Text()
	access, refresh := pair(r.Salt)
	r.Access, r.Next, r.Line = hashSecret(access), hashWith("refresh "+refresh, client), hashWith(lineOf(refresh), client)
	done, err := opTrade.Call(ctx, l.node, r)
	if err != nil {
		return c, err
	}
	if done.Reused {
		return c, &EndedError{r.Name, readback.Unauthenticatedf("a code or refresh token was used twice, so someone else may have it, and the connection has been ended")}
	}
	c.Token = done.Token
	c.Access, c.Refresh = pair(done.Salt)
	return c, nil
}

func lineOf(refresh string) string {
	line, _, _ := strings.Cut(refresh, ".")
	return line
}

// Surrender ends the connection that has this access or refresh secret. Any other secret changes nothing.
func (l *Ledger) Surrender(ctx context.Context, secret, client string) error {
	name, _ := secrets.TokenName(secret) // without one, nobody is found
	e, err := opToken.Call(ctx, l.node, name)
	if err == nil && (hmac.Equal(e.Keys.Line, hashWith(lineOf(secret), client)) || e.byAccess(hashSecret(secret), time.Time{}).Connected()) {
		_, err = l.RevokeToken(ctx, name)
	}
	return err
}
