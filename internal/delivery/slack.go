package delivery

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

const slackPostMessage = "https://slack.com/api/chat.postMessage"

// slackSender has the library read the URL and make the message, but posts it itself, as the library drops Retry-After.
type slackSender struct {
	config *slack.Config
	client *http.Client
}

func openSlack(u *url.URL) (types.Sender, error) {
	s := new(slack.Service)
	err := s.Initialize(u, nil)
	return &slackSender{s.Config, client}, err
}

func (s *slackSender) Send(message string, params *types.Params) error {
	s.config.Title = (*params)["title"]
	body, err := json.Marshal(slack.CreateJSONPayload(s.config, message))
	if err != nil {
		return err
	}
	address, header := slackPostMessage, http.Header{"Content-Type": {"application/json; charset=utf-8"}}
	if token := &s.config.Token; token.IsAPIToken() {
		header.Set("Authorization", token.Authorization())
	} else {
		address = token.WebhookURL()
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return err
	}
	return slackOutcome(response, reply)
}

var (
	slackCode   = regexp.MustCompile(`^[a-z_]{1,40}$`)
	slackBlames = map[string]blame{
		"invalid_payload": blameMessage, "invalid_attachments": blameMessage, "too_many_attachments": blameMessage,
		"msg_too_long": blameMessage, "no_text": blameMessage, "action_prohibited": blameEither,
	}
)

// slackOutcome reads a webhook's answer, which is one word, or the Web API's, which is JSON.
func slackOutcome(response *http.Response, reply []byte) error {
	code := strings.TrimSpace(string(reply))
	var api slack.APIResponse
	if json.Unmarshal(reply, &api) == nil {
		code = api.Error
	}
	switch refused := refusalOf(response); {
	case response.StatusCode == http.StatusOK && (api.Ok || len(reply) == 0 || code == "ok"):
		return nil
	case refused.retryAfter > 0 || refused.blame() == blameOutage:
		return refused
	case slackCode.MatchString(code):
		return answer{"Slack answered " + code, slackBlames[code]}
	}
	return answer{text: "the message was not taken by Slack"}
}
