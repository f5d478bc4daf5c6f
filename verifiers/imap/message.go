package imap

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/emersion/go-imap/v2"
	mime "github.com/emersion/go-message"
	_ "github.com/emersion/go-message/charset" // lets it read more than UTF-8
	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-message/textproto"

	"github.com/readback/readback/verifiers/reading"
)

const (
	maxNesting     = 32
	maxHeaderBytes = 1 << 20
	// rowBytes is about what a message or an attachment takes beside its texts.
	rowBytes = 200
)

// message is a row of the source.
type message struct {
	uid imap.UID
	// ID is never that of another message in the folder, even if the server numbers them all anew.
	ID       string      `json:"id"`
	Received time.Time   `json:"received"`
	Flags    []imap.Flag `json:"flags"`
	content
}

// content is what a message says. A nil text is one that is not known, so that no check can find a word missing from it.
type content struct {
	MessageID string   `json:"message_id"`
	From      []string `json:"from"`
	To        []string `json:"to"`
	Cc        []string `json:"cc"`
	Bcc       []string `json:"bcc"`
	// Recipients has each of those three once, and those to whom the message was sent on.
	Recipients  []string     `json:"recipients"`
	Subject     *string      `json:"subject"`
	Date        *time.Time   `json:"date"`
	Text        *string      `json:"text"`
	HTML        *string      `json:"html"`
	Attachments []attachment `json:"attachments"`
}

type attachment struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// room holds all that is kept of a search to the limits.
type room struct {
	meter *reading.Meter
	bytes int
}

func (r *room) take(size int) error {
	if r.bytes += size; r.bytes > reading.MaxPageBytes {
		return errTooLarge
	}
	return r.meter.Reserve(r.bytes)
}

// parser gathers one message.
type parser struct {
	content
	room *room
	// bodies has the inline parts by media type, and garbled the types of which one could not be made text.
	bodies  map[string][]string
	garbled map[string]bool
}

func parse(raw io.Reader, room *room) (*content, error) {
	limited := &io.LimitedReader{R: raw, N: maxHeaderBytes}
	body := bufio.NewReader(limited)
	fields, err := textproto.ReadHeader(body)
	if err != nil || limited.N == 0 {
		return nil, cmp.Or(err, errors.New("its header is too long"))
	}
	limited.N = reading.MaxSourceBytes
	p, header := &parser{room: room, bodies: map[string][]string{}, garbled: map[string]bool{}}, mime.Header{Header: fields}
	if err := p.envelope(mail.Header{Header: header}); err != nil {
		return nil, err
	}
	if err := p.part(header, body, 0); err != nil {
		return nil, err
	}
	p.Text, p.HTML = p.joined("text/plain"), p.joined("text/html")
	return &p.content, nil
}

func (p *parser) envelope(header mail.Header) error {
	var resent []string
	// A header may be repeated, and mail goes to the addresses in each.
	lists := map[string]*[]string{"from": &p.From, "to": &p.To, "cc": &p.Cc, "bcc": &p.Bcc, "resent-to": &resent, "resent-cc": &resent, "resent-bcc": &resent}
	for field := header.Fields(); field.Next(); {
		list := lists[strings.ToLower(field.Key())]
		if list == nil || strings.TrimSpace(field.Value()) == "" {
			continue
		}
		addresses, err := mail.ParseAddressList(field.Value())
		if err != nil {
			return fmt.Errorf("its header %s: %w", field.Key(), err)
		}
		for _, a := range addresses {
			*list = append(*list, strings.ToLower(a.Address))
		}
	}
	p.Recipients = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.To, p.Cc, p.Bcc, resent))))
	p.MessageID = strings.Trim(header.Get("Message-Id"), "<> ")
	if subject, err := header.Subject(); err == nil && utf8.ValidString(subject) && len(header.Values("Subject")) < 2 {
		p.Subject = &subject
	}
	if date, err := header.Date(); err == nil && !date.IsZero() {
		p.Date = new(date.UTC())
	}
	return p.room.take(rowBytes + len(header.Get("Subject")) + len(p.MessageID) + 2*len(strings.Join(slices.Concat(p.From, p.Recipients), "")))
}

// part takes each leaf as a body or else as an attachment, so that none goes unseen.
func (p *parser) part(header mime.Header, body io.Reader, depth int) error {
	kind, params, _ := header.ContentType() // one that cannot be parsed is given as written, and makes an attachment
	if strings.HasPrefix(kind, "multipart/") {
		if depth == maxNesting {
			return errors.New("its parts are nested too deeply")
		}
		for parts := textproto.NewMultipartReader(body, params["boundary"]); ; {
			next, err := parts.NextPart()
			if err == io.EOF { //nolint:errorlint // A wrapped EOF is a message that breaks off.
				return nil
			} else if err != nil {
				return err
			}
			if err := p.part(mime.Header{Header: next.Header}, next, depth+1); err != nil {
				return err
			}
		}
	}
	name, _ := (&mail.AttachmentHeader{Header: header}).Filename()
	disposition, _, _ := header.ContentDisposition()
	if (kind == "text/plain" || kind == "text/html") && name == "" && (disposition == "" || disposition == "inline") {
		return p.body(kind, header, body)
	}
	// The digest is of the file's own bytes, so its character set is not converted.
	header.Del("Content-Type")
	decoded, err := mime.New(header, body)
	if err != nil {
		return err
	}
	hash := sha256.New()
	size, err := io.Copy(hash, decoded.Body)
	p.Attachments = append(p.Attachments, attachment{name, kind, size, hex.EncodeToString(hash.Sum(nil))})
	return cmp.Or(err, p.room.take(rowBytes+len(name)+len(kind)))
}

func (p *parser) body(kind string, header mime.Header, body io.Reader) error {
	decoded, unknown := mime.New(header, body)
	text, err := io.ReadAll(p.room.meter.Limit(io.NopCloser(decoded.Body)))
	p.garbled[kind] = p.garbled[kind] || unknown != nil || !utf8.Valid(text)
	p.bodies[kind] = append(p.bodies[kind], strings.ReplaceAll(string(text), "\r\n", "\n"))
	return cmp.Or(err, p.room.take(len(text)+1))
}

func (p *parser) joined(kind string) *string {
	if p.garbled[kind] || p.bodies[kind] == nil {
		return nil
	}
	return new(strings.Join(p.bodies[kind], "\n"))
}
