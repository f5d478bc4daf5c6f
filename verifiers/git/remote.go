package git

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/git/snapshot"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// remote sends git's requests as the http rung sends its own: within the origin's limits, with secrets to that origin alone, and past caches.
type remote struct {
	job  reading.Job
	home contract.Request
	// patience is how long the remote may be silent.
	patience time.Duration
}

func (l *look) remote() (snapshot.Remote, error) {
	home, err := l.job.Read.Request(l.job.Secrets, expr.Value{})
	if err != nil {
		return snapshot.Remote{}, err
	}
	if l.source.token != nil {
		token, err := l.source.token.Expand(l.job.Read, l.job.Secrets)
		if err != nil {
			return snapshot.Remote{}, err
		}
		// GitHub asks for this user's name, and Gitea takes any.
		basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
		l.job.Hide(basic)
		home.Header.Set("Authorization", "Basic "+basic)
	}
	return snapshot.Remote{Name: home.Location, Ask: remote{l.job, home, l.env.Timeout}.ask}, nil
}

func (r remote) ask(ctx context.Context, q snapshot.Question) (*http.Response, error) {
	target := r.home.URL.JoinPath(q.Path)
	target.RawQuery = strings.Trim(q.Query+"&"+target.RawQuery, "&")
	resp, first, err := r.send(ctx, q, target)
	if err != nil {
		return nil, err
	}
	step, how := replies.AssessFreshness(first, r.job.Source.MaxAge)
	// A cache keeps the answer to a POST only if it is told to, and then the answer says so.
	if step == replies.Accept || step == replies.Try && q.Method != http.MethodGet {
		r.job.Meter.Fresh(how)
		return resp, nil
	}
	_ = resp.Body.Close()
	resp, second, err := r.send(ctx, q, replies.Uncached(target))
	if step == replies.Try && second.Status/100 == 4 && !second.Throttled() {
		resp, second, err = r.send(ctx, q, replies.Padded(target))
	}
	if second.Status/100 == 4 && !second.Throttled() {
		return nil, replies.StillCached(second.Status)
	} else if err != nil {
		return nil, err
	}
	if err := replies.ConfirmFresh(first, second); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	r.job.Meter.Fresh(readback.FreshAskedAgain)
	return resp, nil
}

// send fails unless the status is 200. It follows no redirect.
func (r remote) send(ctx context.Context, q snapshot.Question, target *url.URL) (*http.Response, replies.Answer, error) {
	done, err := r.job.Network.Enter(ctx, target)
	if err != nil {
		return nil, replies.Answer{}, err
	}
	defer done()
	ctx, cancel := context.WithCancelCause(ctx)
	body := &download{ctx: ctx, cancel: cancel, patience: r.patience, ReadCloser: http.NoBody}
	body.silence = time.AfterFunc(r.patience, func() { cancel(fmt.Errorf("%s was silent for %s; check its health", target.Host, r.patience)) })
	request, err := http.NewRequestWithContext(ctx, q.Method, target.String(), bytes.NewReader(q.Body))
	if err != nil {
		_ = body.Close()
		return nil, replies.Answer{}, contract.NotSent("%s cannot be requested", r.home.Location)
	}
	request.Header = http.Header{"Cache-Control": {"no-cache"}, "Pragma": {"no-cache"}, "Idempotency-Key": nil}
	maps.Copy(request.Header, r.home.Header)
	maps.Copy(request.Header, q.Header)
	request.Header.Del("Accept-Encoding")
	began := time.Now()
	resp, err := r.job.Network.Send(request)
	if err != nil {
		defer func() { _ = body.Close() }()
		return nil, replies.Answer{}, fmt.Errorf("%s could not be reached; check the url and the network: %w", target.Host, body.cause(err))
	}
	body.ReadCloser, resp.Body = resp.Body, body
	answer := replies.Answer{Status: resp.StatusCode, Header: resp.Header, Took: time.Since(began)}
	if err = replies.Refusal(resp); err == nil {
		err = answer.CheckStatus()
	}
	if err != nil {
		_ = body.Close()
		return nil, answer, err
	}
	return resp, answer, nil
}

// download is a body that may take long, as a first fetch does, but may not stall or grow without bound.
type download struct {
	io.ReadCloser

	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
	silence  *time.Timer
	size     int
}

func (d *download) Read(into []byte) (int, error) {
	d.silence.Reset(d.patience)
	n, err := d.ReadCloser.Read(into)
	d.silence.Stop()
	if d.size += n; d.size > reading.MaxSourceBytes {
		return 0, reading.Unresolvedf(readback.ReasonTooLarge, "the repository is larger than %d MiB; read a clone of it as a folder", reading.MaxSourceBytes>>20)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = reading.Unresolvedf(readback.ReasonIncomplete, "the remote broke off its answer: %v", d.cause(err))
	}
	return n, err
}

// cause prefers the reason why the request was stopped to the error that this caused.
func (d *download) cause(err error) error {
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	return err
}

func (d *download) Close() error {
	d.silence.Stop()
	defer d.cancel(nil)
	return d.ReadCloser.Close()
}
