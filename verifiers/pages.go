package verifiers

import (
	"context"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// pages is the browser rung, which reads a page either in a browser or as a fetched document.
type pages struct {
	rendered rung
	fetched  interface {
		Read(context.Context, reading.Job) (expr.Value, error)
	}
}

func (p pages) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	if job.Source.Browser.Render {
		return p.rendered.Read(ctx, job)
	}
	return p.fetched.Read(ctx, job)
}

func (p pages) Close() { p.rendered.Close() }
