package imap_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	goimap "github.com/emersion/go-imap/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/imap"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func read(t testing.TB, address, password, keys, x string) readback.Evidence {
	v := verifiers.New(verifiers.Config{Getenv: func(string) string { return password }})
	defer v.Close()
	return trial.Read(t, v, fmt.Sprintf(`{imap: {url: %q, user: agent, password: "${secret:MAIL}", %s}}`, address, keys), x)
}

// only leaves in each row the values of these fields.
func only(e readback.Evidence, fields ...string) readback.Evidence {
	var rows []map[string]json.RawMessage
	if e.Resolved && json.Unmarshal(e.Value, &rows) == nil {
		var values []string
		for _, row := range rows {
			for _, field := range fields {
				values = append(values, string(row[field]))
			}
		}
		e.Value = []byte(strings.Join(values, " "))
	}
	return e
}

const invoice = `From: Shop <Agent@Shop.example>
To: "Buyer, A." <a@buyer.example>, =?iso-8859-1?q?B=FCro?= <b@buyer.example>
To: second@other.example
Cc: team: a@buyer.example, c@buyer.example;
Bcc: hidden@other.example
Subject: =?utf-8?q?Rechnung_f=C3=BCr?=
 =?iso-8859-1?q?_M=E4rz_"1"?=
Date: Mon, 2 Mar 2026 14:00:00 +0200
Message-ID: <one@shop.example>
Content-Type: multipart/mixed; boundary=outer

--outer
Content-Type: multipart/alternative; boundary=inner

--inner
Content-Type: text/plain; charset=windows-1252
Content-Transfer-Encoding: quoted-printable

12 =80, due =
today.
Thanks
--inner
Content-Type: text/html

12 EUR
--inner--
--outer
Content-Type: text/csv; charset=iso-8859-1
Content-Disposition: attachment; filename*=utf-8''M%C3%A4rz.csv
Content-Transfer-Encoding: base64

5A0K
--outer--
`

// tap stands between Readback and the server. It notes the commands, and passes each line of the answers through edit, where "" hangs up.
func tap(t *testing.T, server string, edit func(line string) string) (address string, sent func() string) {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	var commands strings.Builder
	var copying sync.WaitGroup
	copying.Go(func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = near.Close() }()
		far := must.Get(net.Dial("tcp", server))
		copying.Go(func() {
			_, _ = io.Copy(far, io.TeeReader(near, &commands))
			_ = far.Close()
		})
		for answers := bufio.NewReader(far); ; {
			line, err := answers.ReadString('\n')
			if line = edit(line); err != nil || line == "" {
				return
			}
			_, _ = io.WriteString(near, line)
		}
	})
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String(), func() string { copying.Wait(); return commands.String() }
}

func replacing(pattern, with string) func(string) string {
	return func(line string) string { return regexp.MustCompile(pattern).ReplaceAllString(line, with) }
}

func TestDovecot(t *testing.T) {
	server := outside.StartDovecot(t, "agent")
	owner, address := server.SignIn(t, "agent"), "imap://"+server.Addr
	owner.Put(outside.SentFolder, noon, invoice)
	owner.Put(outside.SentFolder, noon.Add(time.Second), "To: d@buyer.example\nSubject: Two\n\nHello\n", goimap.FlagSeen)
	// In the server's own zone, this one may be of the day before.
	owner.Put(outside.SentFolder, noon.Add(13*time.Hour).In(time.FixedZone("", -11*3600)), "To: d@buyer.example\nSubject: Three\n\nBye\n")
	search := func(t *testing.T, terms, x string) readback.Evidence {
		return read(t, address, outside.MailPassword, `folder: '\Sent', search: {`+terms+`}`, x)
	}
	const all = `"Rechnung für März \"1\"" "Two" "Three"`

	t.Run("a message", func(t *testing.T) {
		e := search(t, `subject: "{x}"`, `für März "1"`)
		trial.Want(t, "addresses", only(e, "from", "to", "cc", "bcc", "recipients"), `["agent@shop.example"] ["a@buyer.example","b@buyer.example","second@other.example"] `+
			`["a@buyer.example","c@buyer.example"] ["hidden@other.example"] ["a@buyer.example","b@buyer.example","c@buyer.example","hidden@other.example","second@other.example"]`)
		trial.Want(t, "the rest", only(e, "message_id", "date", "received", "flags", "text", "html"),
			`"one@shop.example" "2026-03-02T12:00:00Z" "2026-03-02T12:00:00Z" [] "12 €, due today.\nThanks" "12 EUR"`)
		trial.Want(t, "attachments", only(e, "attachments"), fmt.Sprintf(`[{"name":"März.csv","sha256":"%x","size":3,"type":"text/csv"}]`, sha256.Sum256([]byte("\xe4\r\n"))))
	})

	t.Run("searches", func(t *testing.T) {
		for terms, want := range map[string]string{
			``: all, `to: D@buyer.example`: `"Two" "Three"`, `to: d@buyer.example, body: hello`: `"Two"`, `message_id: nothing`: ``,
			`since: "2026-03-02T13:00:01.5+01:00"`: `"Two" "Three"`, `since: "2026-03-03T00:30:00Z"`: `"Three"`, `since: yesterday`: "incomplete: not a time",
		} {
			trial.Want(t, terms, only(search(t, terms, "x"), "subject"), want)
		}
		trial.Want(t, "syntax in a value", search(t, `subject: "{x}"`, `Two" OR ALL "`), "[]")
		trial.Want(t, "a command in a value", search(t, `subject: "{x}"`, "Two\r\nA DELETE INBOX"), "incomplete: line break")
		for folder, want := range map[string]string{"INBOX": "", outside.SentFolder: all, "Sent": "bad_status: doesn't exist", `\Junk`: "incomplete: " + outside.SentFolder} {
			trial.Want(t, folder, only(read(t, address, outside.MailPassword, `folder: "{x}"`, folder), "subject"), want)
		}
	})

	t.Run("odd messages", func(t *testing.T) {
		for i, c := range [][2]string{
			{"To: undisclosed-recipients:;\nBcc: \nResent-To: e@other.example\n\nHi", `["e@other.example"] "Hi" null`},
			{"Content-Type: text/html\n\nHi", `[] null null`},
			{"Date: soon\n\n\xe4", `[] null null`},
			{"Content-Type: text/plain; charset=none-such\n\nHi", `[] null null`},
			{"To: a@buyer.example b@other.example\n\nHi", "wrong_type: header To"},
			{"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nIt breaks off", "wrong_type: malformed"},
			{"Content-Type: multipart/mixed; boundary=b\n\nNo part at all\n", "wrong_type: malformed"},
			{"Content-Type: image/png\nContent-Transfer-Encoding: none-such\n\nHi", "wrong_type: malformed"},
		} {
			subject := fmt.Sprint("odd-", i)
			owner.Put("INBOX", noon, "Subject: "+subject+"\n"+c[0])
			trial.Want(t, c[0], only(read(t, address, outside.MailPassword, `folder: INBOX, search: {subject: "{x}"}`, subject), "recipients", "text", "date"), c[1])
		}
	})

	t.Run("a cut listing", func(t *testing.T) {
		for what, c := range map[string]struct {
			edit func(string) string
			want string
		}{
			"a server without ESEARCH": {replacing(` ESEARCH`, ""), all},
			"a match is left out":      {replacing(`^\* SEARCH 1`, "* SEARCH"), "incomplete: left messages out"},
			"a date is left out":       {replacing(`^\* 2 FETCH .*INTERNALDATE.*`, "* OK\r"), "incomplete: left messages out"},
			"a text is left out":       {replacing(`^\* 2 FETCH \(UID 2 BODY`, "* 2 FETCH (UID 1 BODY"), "incomplete: left messages out"},
			"the line drops":           {replacing(`^Bye\r\n`, ""), "unreachable: could not be read"},
		} {
			tapped, _ := tap(t, server.Addr, c.edit)
			trial.Want(t, what, only(read(t, "imap://"+tapped, outside.MailPassword, `folder: '\Sent'`, "x"), "subject"), c.want)
		}
	})

	t.Run("the password", func(t *testing.T) {
		const wrong = "not-the-one"
		tapped, _ := tap(t, server.Addr, replacing(`Authentication failed`, "Not "+wrong))
		e := read(t, "imap://"+tapped, wrong, "folder: INBOX", "x")
		trial.Want(t, "wrong", e, "auth: check the user")
		if kept := string(must.Get(json.Marshal(e))); strings.Contains(kept, wrong) {
			t.Errorf("the evidence holds the password: %s", kept)
		}
		stripped, _ := tap(t, server.Addr, replacing(`OK Begin TLS.*`, "NO Not here\r"))
		trial.Want(t, "an unknown certificate", read(t, "imaps://"+server.TLSAddr, outside.MailPassword, "folder: INBOX", "x"), "unreachable: certificate")
		// The names are only checked against the certificate: every connection goes to a listener of this test.
		for _, c := range [][3]string{
			{"imaps://example.com", server.TLSAddr, ""}, {"imap://example.com", server.Addr, ""},
			{"imaps://other.example", server.TLSAddr, "certificate"}, {"imap://other.example", server.Addr, "certificate"}, {"imap://example.com", stripped, "not sent"},
		} {
			client, err := imap.Secure(must.Get(net.Dial("tcp", c[1])), must.Get(url.Parse(c[0])), server.Roots)
			if err == nil {
				err = client.Login("agent", outside.MailPassword).Wait()
				_ = client.Close()
			}
			if (err == nil) != (c[2] == "") || err != nil && !strings.Contains(err.Error(), c[2]) {
				t.Errorf("%s: got %v, want %q", c[0], err, c[2])
			}
		}
	})

	t.Run("nothing is changed", func(t *testing.T) {
		tapped, sent := tap(t, server.Addr, func(line string) string { return line })
		trial.Want(t, "tapped", only(read(t, "imap://"+tapped, outside.MailPassword, `folder: '\Sent'`, "x"), "subject"), all)
		for line := range strings.Lines(sent()) {
			if !regexp.MustCompile(`^\w+ (CAPABILITY|LOGIN|LIST|EXAMINE|UID SEARCH|UID FETCH|LOGOUT)\b`).MatchString(line) || strings.Contains(line, "BODY[") {
				t.Errorf("it sent %s", line)
			}
		}
		must.Get(owner.Select(outside.SentFolder, nil).Wait())
		var flags []string
		for _, m := range must.Get(owner.Fetch(goimap.SeqSetNum(1, 2, 3), &goimap.FetchOptions{Flags: true}).Collect()) {
			flags = append(flags, fmt.Sprint(slices.Sorted(slices.Values(m.Flags))))
		}
		if got := strings.Join(flags, " "); got != `[\Recent] [\Recent \Seen] [\Recent]` {
			t.Errorf("after all of these reads, the flags are %s", got)
		}
	})
}

func TestRefusedContracts(t *testing.T) {
	const right = `url: "imaps://mail.example", user: agent, password: "${secret:MAIL}", folder: INBOX, search: {subject: a}`
	for _, c := range [][3]string{
		{"${secret:MAIL}", "written", "must be one secret"}, {"agent", `"{x}"`, "may not choose"},
		{"//mail", "//u:pw@mail", "server alone"}, {"mail.example", "{x}", "server alone"}, {"mail.example", "mail.example/INBOX", "server alone"}, {"imaps", "https", "server alone"},
		{"subject", "title", "search by"}, {": a}", `: " "}`, "blank"}, {"INBOX", `"${secret:MAIL}"`, "only user and password"},
	} {
		if _, err := trial.Parse("{imap: {" + strings.Replace(right, c[0], c[1], 1) + "}}"); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	server := outside.StartDovecot(b, "agent")
	owner := server.SignIn(b, "agent")
	for i := range 2000 {
		owner.Put("INBOX", noon, strings.Replace(invoice, "<one@", fmt.Sprintf("<%d@", i), 1))
	}
	for name, terms := range map[string]string{"one of 2000": `message_id: "<7@"`, "all 2000": ""} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if e := read(b, "imap://"+server.Addr, outside.MailPassword, "folder: INBOX, search: {"+terms+"}", "x"); e.Items == 0 {
					b.Fatal(e.Detail)
				}
			}
		})
	}
}
