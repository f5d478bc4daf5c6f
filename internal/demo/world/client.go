package world

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	clientTimeout     = 30 * time.Second
	clientConnections = 256
)

// Client acts on a world over HTTP, with AgentKey. It never retries by itself.
type Client struct {
	baseURL string
	http    *http.Client
}

// NewClient makes a client for the world that is served at baseURL.
func NewClient(baseURL string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: clientConnections, IdleConnTimeout: clientTimeout}
	return &Client{baseURL, &http.Client{Transport: transport, Timeout: clientTimeout}}
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Refund asks for a refund. The same idempotency key gives the same refund again; "" makes a
// new one each time. A refusal is an *Error.
func (c *Client) Refund(ctx context.Context, request Request, idempotencyKey string) (Refund, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.baseURL+"/v1/refunds", strings.NewReader(request.form().Encode()))
	if err != nil {
		return Refund{}, err
	}
	req.Header.Set("Authorization", "Bearer "+AgentKey)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", idempotencyKey)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return Refund{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	var reply struct {
		Refund
		errorReply
	}
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil {
		return Refund{}, fmt.Errorf("read the reply (%s): %w", resp.Status, err)
	}
	if reply.Error != nil {
		reply.Error.Status = resp.StatusCode
		return Refund{}, reply.Error
	}
	return reply.Refund, nil
}
