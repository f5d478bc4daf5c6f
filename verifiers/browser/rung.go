// Package browser is the browser rung: it reads a list off a page to its end, or says why it could not.
//
// Start with [Pool.Read], which renders the page; package document reads one with `render: false`, and package webpage has
// the rung's keys and what both share. [Pool.Borrow] lends a guarded tab to other rungs. The scripts under page/ run inside
// every document, and only report: what counts as complete is decided here.
package browser

import (
	"context"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/browser/document"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

// Rung declares the rung.
var Rung = reading.Rung{
	Rung:      contract.Rung{Name: "browser", About: "Read a page.", Keys: (*webpage.BrowserSpec)(nil), Recognised: true, FixedKeys: true},
	InBrowser: true,
	Open:      func(env *reading.Env) reading.Reader { return eitherWay{PoolOf(env), document.New(env)} },
}

// PoolOf gives the browsers that all rungs of a verifier share.
func PoolOf(env *reading.Env) *Pool {
	return reading.Shared(env, func() *Pool {
		return NewPool(Config{Chromium: env.Chromium, Vault: env.Vault, Clock: env.Clock, Timeout: env.Timeout})
	})
}

// eitherWay reads a page in a browser, or as a fetched document.
type eitherWay struct {
	*Pool
	fetched *document.Reader
}

func (e eitherWay) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	if webpage.SourceOf(job).Render {
		return e.Pool.Read(ctx, job)
	}
	return e.fetched.Read(ctx, job)
}
