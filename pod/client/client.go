// Package client calls a running pod's API: find, buy and review, within its owner's limits.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// DefaultURL is where a new pod listens.
const DefaultURL = "http://127.0.0.1:7450"

// ErrNotRunning says that nothing listens at the pod's address.
var ErrNotRunning = errors.New("the pod is not running; start it with `souk-pod run`")

// ErrUnanswered says that a call may or may not have taken effect. Repeat a purchase only with the same IdempotencyKey.
var ErrUnanswered = errors.New("the pod did not answer")

// Error is a request that the pod turned down. Nothing was spent on it, unless it is also ErrUnanswered.
type Error struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Fields []struct {
		Location string `json:"location"`
		Message  string `json:"message"`
	} `json:"errors"`
}

func (e *Error) Error() string {
	text := e.Detail
	for _, field := range e.Fields {
		text += "; " + strings.TrimPrefix(field.Location+": ", ": ") + field.Message
	}
	return text
}

// Client is safe for concurrent use.
type Client struct {
	url, token string
	http       *http.Client
}

// New returns a client of the pod at baseURL. The token is the agent's, or the owner's credential.
func New(baseURL, token string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute} // and no proxy, which would see the token
	return &Client{strings.TrimSuffix(baseURL, "/"), token, &http.Client{Transport: transport}}
}

// As returns a client that shares c's connections and sends another token.
func (c *Client) As(token string) *Client { return &Client{c.url, token, c.http} }

// Close hangs up idle connections. The client stays usable.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Find returns matching services, best first.
func (c *Client) Find(ctx context.Context, search Search) ([]Service, error) {
	query := url.Values{
		"tag": search.Tags, "q": {search.Text},
		"max_price_sats": {strconv.FormatInt(search.MaxPriceSats, 10)}, "limit": {strconv.Itoa(search.Limit)},
	}
	var found Services
	err := c.Do(ctx, http.MethodGet, "/v1/services?"+query.Encode(), nil, &found)
	return found.Results, err
}

// Buy makes a purchase. A job that was refused, failed or is still open is no error: see its State.
func (c *Client) Buy(ctx context.Context, order Order) (job Job, err error) {
	err = c.Do(ctx, http.MethodPost, "/v1/jobs", order, &job)
	return job, err
}

// Job returns a purchase once it has ended, or as it stands after wait.
func (c *Client) Job(ctx context.Context, id string, wait time.Duration) (job Job, err error) {
	err = c.Do(ctx, http.MethodGet, fmt.Sprintf("/v1/jobs/%s?wait_seconds=%d", url.PathEscape(id), wait/time.Second), nil, &job)
	return job, err
}

// Review rates a job that was paid for.
func (c *Client) Review(ctx context.Context, id string, rating Rating) (review Rated, err error) {
	err = c.Do(ctx, http.MethodPost, "/v1/jobs/"+url.PathEscape(id)+"/review", rating, &review)
	return review, err
}

// Instructions returns what the owner wants the agent to know.
func (c *Client) Instructions(ctx context.Context) (string, error) {
	var brief Brief
	err := c.Do(ctx, http.MethodGet, "/v1/instructions", nil, &brief)
	return brief.Instructions, err
}

// Do makes any call of the API. The body and the reply may be nil.
func (c *Client) Do(ctx context.Context, method, path string, body, reply any) error {
	var encoded bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false) // an input in JSON reaches the provider as it was written
		if err := encoder.Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, &encoded)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("%s: %w", c.url, ErrNotRunning)
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrUnanswered, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnanswered, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		refusal := &Error{Status: response.StatusCode, Detail: "the pod answered " + response.Status}
		_ = json.Unmarshal(answer, refusal)
		if refusal.Status >= http.StatusInternalServerError && refusal.Status != http.StatusServiceUnavailable {
			return fmt.Errorf("%w: %w", ErrUnanswered, refusal) // it may have failed after saving the purchase
		}
		return refusal
	case reply == nil:
		return nil
	default:
		return json.Unmarshal(answer, reply)
	}
}
