package outside

import (
	"fmt"
	"net/smtp"
	"path/filepath"
	"testing"

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

// Mailpit is a mail server with a web page and an API.
type Mailpit struct {
	URL  string
	smtp string
}

// StartMailpit runs one with an empty mailbox.
func StartMailpit(tb testing.TB) *Mailpit {
	tb.Helper()
	must.BeLong(tb)
	dir, addresses := tb.TempDir(), cluster.FreeAddresses(tb, 2)
	serve(tb, command(tb, dir, "mailpit", "--disable-version-check", "--smtp-disable-rdns", "--database", filepath.Join(dir, "mail.db"),
		"--listen", addresses[0], "--smtp", addresses[1]), addresses...)
	return &Mailpit{URL: "http://" + addresses[0], smtp: addresses[1]}
}

// Send delivers one mail over SMTP.
func (m *Mailpit) Send(tb testing.TB, to, subject string) {
	tb.Helper()
	const from = "agent@shop.example"
	must.OK(tb, smtp.SendMail(m.smtp, nil, from, []string{to}, fmt.Appendf(nil, "From: %s\r\nTo: %s\r\nSubject: %s\r\n\r\nHello.\r\n", from, to, subject)))
}
