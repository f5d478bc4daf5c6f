package recipes

import (
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"

	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/verifiers"
)

func TestMail(t *testing.T) {
	const account, once, people = "agent@shop.example", "REFUTED: sent exactly once", "REFUTED: to these people and nobody else"
	server := outside.StartDovecot(t, account)
	owner := server.SignIn(t, account)
	file := must.Get(must.Get(examples.Find("mail")).Render(map[string]string{"mail": "imap://" + server.Addr}))[0]
	// Each case has a subject of its own, in the one mailbox.
	start := func(t *testing.T, subject, password string) *run {
		return open(t, file, object{"subject": subject, "to": []string{"A@buyer.example", "b@buyer.example"}}, func(c *verifiers.Config) {
			c.Getenv = func(name string) string {
				return map[string]string{"READBACK_SECRET_MAIL_USER": account, "READBACK_SECRET_MAIL_PASSWORD": password}[name]
			}
		})
	}
	put := func(subject string, sinceOpening time.Duration, mail string, flags ...imap.Flag) {
		owner.Put(outside.SentFolder, opened.Add(sinceOpening), strings.ReplaceAll(mail, "%s", subject), flags...)
	}
	const right = "To: a@buyer.example\nCc: Office <B@buyer.example>\nSubject: %s\n\nHello\n"
	const stranger = "To: stranger@other.example\nSubject: "
	for subject, c := range map[string]struct {
		earlier string
		mails   []string
		want    string
	}{
		"nothing":          {"", nil, once},
		"only earlier":     {right, nil, once},
		"twice":            {"", []string{right, right}, once},
		"forwarded":        {"", []string{right, stranger + "Fwd: %s\n\n"}, once},
		"in brackets":      {"", []string{right, stranger + "[Fwd: %s]\n\n"}, once},
		"tagged":           {"", []string{right, stranger + "FW:[EXT] %s\n\n"}, once},
		"as pine does":     {"", []string{right, stranger + "%s (fwd)\n\n"}, once},
		"in capitals":      {"", []string{right, stranger + "CASE IN CAPITALS\n\n"}, once},
		"only a reply":     {"", []string{strings.Replace(right, "%s", "Re: %s", 1)}, once},
		"a blind copy":     {"", []string{"Bcc: stranger@other.example\n" + right}, people},
		"one is left out":  {"", []string{"To: a@buyer.example\nSubject: %s\n\n"}, people},
		"a name misleads":  {"", []string{strings.Replace(right, "a@buyer.example", `"a@buyer.example" <stranger@other.example>`, 1)}, people},
		"again":            {right, []string{right}, "REFUTED: not sent already in the day before"},
		"after another":    {right + "Other news\n", []string{right}, "VERIFIED"},
		"Invoice 1":        {"", []string{right, stranger + "%s2\n\n"}, "VERIFIED"},
		"a broken address": {"", []string{"Bcc: c@other.example d@other.example\n" + right}, "UNKNOWN: wrong_type"},
	} {
		t.Run(subject, func(t *testing.T) {
			if subject = "Case " + subject; c.earlier != "" {
				put(subject, -time.Hour, c.earlier)
			}
			r := start(t, subject, outside.MailPassword)
			for _, mail := range c.mails {
				put(subject, time.Second, mail)
			}
			r.want(c.want)
		})
	}

	r := start(t, "A draft", outside.MailPassword)
	put("A draft", time.Second, right, imap.FlagDraft)
	r.want(once)
	put("Weekly", -7*24*time.Hour, right)
	r = start(t, "Weekly", outside.MailPassword)
	put("Weekly", time.Second, right)
	r.catchesFaults()
	start(t, "Weekly", "not-the-one").want("UNKNOWN: auth")

	// A folder that is made anew gives an old mail a new id.
	r = start(t, "Weekly", outside.MailPassword)
	must.OK(t, owner.Delete(outside.SentFolder).Wait())
	put("Weekly", time.Second, right)
	r.want("UNKNOWN: sent exactly once")
}
