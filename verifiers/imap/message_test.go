package imap

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/emersion/go-message/mail"
	"pgregory.net/rapid"

	"github.com/readback/readback/internal/testkit/must"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/verifiers/reading"
)

// A message is read back as it was written, and one that breaks off before its last boundary is refused.
func TestAMessageIsReadWholeOrNotAtAll(t *testing.T) {
	words := rapid.StringMatching(`[a-zäß€😀"=?;]{1,20}( [a-z,<>]{1,60}){0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		var header mail.Header
		var to []*mail.Address
		var addresses []string
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[a-z]{1,8}`), 1, 5).Draw(t, "to") {
			addresses = append(addresses, name+"@buyer.example")
			to = append(to, &mail.Address{Name: words.Draw(t, "name"), Address: name + "@buyer.example"})
		}
		subject, text := words.Draw(t, "subject"), words.Draw(t, "text")
		header.SetAddressList("To", to)
		header.SetSubject(subject)
		var raw bytes.Buffer
		writer := must.Get(mail.CreateWriter(&raw, header))
		write := func(part io.WriteCloser, data []byte) {
			must.Get(part.Write(data))
			_ = part.Close()
		}
		var plain mail.InlineHeader
		plain.SetContentType("text/plain", map[string]string{"charset": "utf-8"})
		write(must.Get(writer.CreateSingleInline(plain)), []byte(text))
		var files []attachment
		for i, data := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 0, 3).Draw(t, "files") {
			file := attachment{fmt.Sprint("März ", i), "text/plain", int64(len(data)), fmt.Sprintf("%x", sha256.Sum256(data))}
			var part mail.AttachmentHeader
			part.SetContentType(file.Type, nil)
			part.SetFilename(file.Name)
			write(must.Get(writer.CreateAttachment(part)), data)
			files = append(files, file)
		}
		_ = writer.Close()

		got, err := parse(bytes.NewReader(raw.Bytes()), &room{meter: new(reading.Meter)})
		if err != nil || *got.Subject != subject || *got.Text != text || !slices.Equal(got.To, addresses) || !slices.Equal(got.Attachments, files) {
			t.Fatalf("got %+v and %v of\n%s", got, err, &raw)
		}
		cut := raw.Bytes()[:rapid.IntRange(bytes.Index(raw.Bytes(), []byte("\r\n\r\n")), raw.Len()-len("-\r\n")).Draw(t, "cut")]
		if got, err := parse(bytes.NewReader(cut), &room{meter: new(reading.Meter)}); err == nil {
			t.Fatalf("got %+v of\n%s", got, cut)
		}
	})
}
