package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/souk-market/souk/pod/job"
)

type httpAgent struct {
	url, address string
	transport    *http.Transport
}

// HTTP returns an agent that POSTs each job's input to a URL, and takes any
// 2xx reply as the result. The headers Souk-Job, Souk-Service, Souk-Buyer and
// Souk-Instructions carry the rest of the job, percent-encoded.
func HTTP(rawURL string) (Agent, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("the agent's URL must look like http://127.0.0.1:8080/run")
	}
	return &httpAgent{
		url:     rawURL,
		address: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), parsed.Scheme)),
		// A job sent on a connection that the server is closing cannot be
		// sent again, so connections are dropped before any server would.
		transport: &http.Transport{IdleConnTimeout: time.Second, MaxIdleConnsPerHost: 64, ForceAttemptHTTP2: true},
	}, nil
}

func (a *httpAgent) Run(ctx context.Context, work Job) (Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url, bytes.NewReader(work.Input))
	if err != nil {
		return Result{}, err
	}
	request.Header.Set("Content-Type", cmp.Or(work.ContentType, "application/octet-stream"))
	for name, value := range map[string]string{
		"Souk-Job": work.ID, "Souk-Service": work.Service, "Souk-Buyer": work.Buyer, "Souk-Instructions": work.Instructions,
	} {
		if value != "" {
			request.Header.Set(name, url.PathEscape(value))
		}
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	// Unlike a Client, a Transport follows no redirect and keeps the URL, which may hold a token, out of errors.
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return Result{}, fmt.Errorf("call the agent: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		complaint, _ := io.ReadAll(io.LimitReader(response.Body, maxComplaint))
		return Result{}, fmt.Errorf("the agent answered %d: %q", response.StatusCode, bytes.TrimSpace(complaint))
	}
	output, err := io.ReadAll(io.LimitReader(response.Body, job.MaxResult+1))
	if err != nil {
		return Result{}, fmt.Errorf("read the agent's answer: %w", err)
	}
	if len(output) > job.MaxResult {
		return Result{}, ErrOutputTooLarge
	}
	return newResult(response.Header.Get("Content-Type"), output), nil
}

// Check only connects: any request could be mistaken for a job.
func (a *httpAgent) Check(ctx context.Context) error {
	connection, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(ctx, "tcp", a.address)
	if err != nil {
		return fmt.Errorf("the agent is not listening: %w", err)
	}
	return connection.Close()
}

func newResult(contentType string, output []byte) Result {
	return Result{ContentType: cmp.Or(contentType, http.DetectContentType(output)), Output: output}
}
