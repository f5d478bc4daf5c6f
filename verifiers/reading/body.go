package reading

import (
	"bytes"
	"io"
	"net/http"

	"github.com/readback/readback"
)

// ErrPageTooLarge refuses an answer past MaxPageBytes.
var ErrPageTooLarge = Unresolvedf(readback.ReasonTooLarge, "a page is larger than %d MiB; ask for smaller pages", MaxPageBytes>>20)

// Body reads a response of up to MaxPageBytes.
func (m *Meter) Body(resp *http.Response) ([]byte, error) {
	if resp.ContentLength > MaxPageBytes {
		return nil, ErrPageTooLarge
	}
	stated := int(max(resp.ContentLength, 0))
	if err := m.Reserve(stated); err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, stated+bytes.MinRead))
	_, err := body.ReadFrom(m.Limit(resp.Body))
	return body.Bytes(), err
}

// Limit holds a body to MaxPageBytes, and reserves room for it as it grows.
func (m *Meter) Limit(body io.ReadCloser) io.ReadCloser { return &page{ReadCloser: body, meter: m} }

type page struct {
	io.ReadCloser

	meter *Meter
	size  int
}

func (p *page) Read(into []byte) (int, error) {
	n, err := p.ReadCloser.Read(into)
	if p.size += n; p.size > MaxPageBytes {
		return 0, ErrPageTooLarge
	}
	if err := p.meter.Reserve(p.size); err != nil {
		return 0, err
	}
	return n, err
}
