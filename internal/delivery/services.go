package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/email/smtp"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

// A service is a way to reach a person. The library's other services are left out, as each has its own markup to disarm.
type service struct {
	form string
	// open makes no connection. Its result serves one message, since sending changes its settings.
	open   func(*url.URL) (types.Sender, error)
	escape func(string) string
}

var services = map[string]service{
	"slack": {"slack://hook:T000-B000-XXXX@webhook or slack://xoxb:TOKEN@CHANNEL", openSlack, slackText},
	"ntfy":  {"ntfy://HOST/TOPIC", openNtfy, nil},
	"smtp":  {"smtp://USER:PASSWORD@HOST:587/?from=ADDRESS&to=ADDRESS, with one recipient", openSMTP, nil},
}

var errForm = errors.New("a part of the URL is missing")

func openNtfy(u *url.URL) (types.Sender, error) {
	s := new(ntfy.Service)
	if err := s.Initialize(u, nil); err != nil {
		return nil, err
	}
	if u.Host == "" || s.Config.Topic == "" {
		return nil, errForm
	}
	s.SetHTTPClient(&http.Client{Timeout: postTimeout, Transport: refusing{}})
	return s, nil
}

// A second recipient would get the message again on every retry for the first.
func openSMTP(u *url.URL) (types.Sender, error) {
	s := new(smtp.Service)
	if err := s.Initialize(u, nil); err != nil {
		return nil, err
	}
	if s.Config.Host == "" || len(s.Config.ToAddresses) != 1 || len(u.Query()["to"]) > 1 {
		return nil, errForm
	}
	s.Config.UseHTML = false
	return s, nil
}

// refusing turns every answer but 2xx into a [refusal], whose status the library would lose.
type refusing struct{}

func (refusing) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	return nil, refusalOf(response)
}

// Slack's links and mentions are in angle brackets. A zero-width space keeps a bare @here from becoming one.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b").Replace

// Service sends to Slack, ntfy or an e-mail address, named by a Shoutrrr URL. No error quotes the URL.
func Service(address string) (Channel, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return Channel{}, errors.New("this is not a URL; in a password, write characters such as / # ? % in percent-encoding")
	}
	s, known := services[u.Scheme]
	if !known {
		return Channel{}, errors.New("the URL must start with slack://, ntfy:// or smtp://")
	}
	open := func() (types.Sender, error) {
		own := *u // the library writes to it
		sender, err := s.open(&own)
		if err != nil {
			return nil, fmt.Errorf("the URL must look like %s, and have only options that the service knows", s.form)
		}
		return sender, nil
	}
	if _, err := open(); err != nil {
		return Channel{}, err
	}
	return Channel{Name: Name(u.Scheme, u.String()), send: func(ctx context.Context, _ string, n Notification[any]) error {
		sender, err := open()
		if err != nil {
			return err
		}
		title, body := s.word(n)
		return sendWithin(ctx, func() error { return sender.Send(body, &types.Params{"title": title}) })
	}}, nil
}

// word gives a title that is safe as a header, which the library does not see to.
func (s service) word(n Notification[any]) (title, body string) {
	title, body = strings.Trim(strconv.QuoteToASCII(n.Title), `"`), n.Text
	if s.escape != nil {
		title, body = s.escape(title), s.escape(body)
	}
	return title, strings.TrimSpace(body + "\n" + n.URL)
}

// sendWithin stops waiting for the library, which takes no context. The send itself ends with its connection.
func sendWithin(ctx context.Context, send func() error) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- send() }()
	select {
	case err := <-done:
		return withoutSecrets(err)
	case <-ctx.Done():
		return withoutAddress(ctx.Err())
	}
}

// An answer is a refusal by Slack or a mail server.
type answer struct {
	text string
	of   blame
}

func (a answer) Error() string { return a.text }
func (a answer) blame() blame  { return a.of }

func withoutSecrets(err error) error {
	var refused refusal
	var answered answer
	var mail *textproto.Error
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refused):
		return refused
	case errors.As(err, &answered):
		return answered
	case errors.As(err, &mail):
		a := answer{text: fmt.Sprintf("the mail server answered %d", mail.Code)}
		if mail.Code == 552 || mail.Code == 554 { // too large, or refused for its content
			a.of = blameMessage
		} else if mail.Code >= 500 {
			a.of = blameEither
		}
		return a
	}
	return withoutAddress(err)
}
