package delivery

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	postTimeout   = 15 * time.Second
	maxRetryAfter = time.Hour
	// maxReply is how much of a reply is read, only so that its connection can be used again.
	maxReply = 64 << 10
)

// A redirect is not followed: most would turn the POST into a GET, whose success would lose the message.
var client = &http.Client{
	Timeout:       postTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Endpoint is a URL that takes JSON. Any part of it may be a secret, its host too, so no error quotes it.
type Endpoint struct{ url string }

// ParseEndpoint checks a URL.
func ParseEndpoint(address string) (Endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return Endpoint{}, errors.New("the URL must look like https://HOST/PATH")
	}
	return Endpoint{u.String()}, nil
}

// Post succeeds only on a 2xx answer.
func (e Endpoint) Post(ctx context.Context, header http.Header, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Readback")
	maps.Copy(request.Header, header)
	response, err := client.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxReply) // the status has already said all that matters
	if response.StatusCode/100 == 2 {
		return nil
	}
	return refusalOf(response)
}

func refusalOf(response *http.Response) refusal {
	var wait time.Duration // without it, the back-off alone applies
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		wait = max(time.Until(at), 0)
	}
	return refusal{response.StatusCode, min(wait, maxRetryAfter)}
}

// A refusal keeps none of the reply's text, which may echo the URL.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the destination answered %d %s", r.status, http.StatusText(r.status)))
}

func retryAfter(err error) time.Duration {
	var r refusal
	errors.As(err, &r)
	return r.retryAfter
}

func withoutAddress(err error) error {
	var errno syscall.Errno
	var network net.Error
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the destination's host name could not be looked up")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the destination's certificate is not trusted, has expired, or is for another name")
	case errors.Is(err, http.ErrSchemeMismatch):
		return http.ErrSchemeMismatch
	case errors.As(err, &errno):
		return fmt.Errorf("the destination could not be reached: %w", errno)
	case errors.As(err, &network) && network.Timeout():
		return errors.New("the destination did not answer in time")
	}
	return errors.New("the connection ended without a proper answer")
}
