package agent_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/agent"
	"github.com/souk-market/souk/pod/job"
)

func httpAgent(t *testing.T, handler http.HandlerFunc) (agent.Agent, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	worker, err := agent.HTTP(server.URL + "/run?token=hush")
	require.NoError(t, err)
	return worker, server
}

func TestHTTPAgentGetsTheJob(t *testing.T) {
	headers := make(chan http.Header, 1)
	worker, server := httpAgent(t, func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		w.Header().Set("Content-Type", "text/csv")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body)
	})
	job := agent.Job{ID: "1", Service: "upper", Instructions: "Be brief.\r\nEvil: yes + 100% é", ContentType: "text/plain", Input: []byte("a,b")}
	require.NoError(t, worker.Check(t.Context()))
	result, err := worker.Run(t.Context(), job)
	require.NoError(t, err)
	require.Equal(t, agent.Result{ContentType: "text/csv", Output: job.Input}, result)
	header := <-headers
	instructions, err := url.PathUnescape(header.Get("Souk-Instructions"))
	require.NoError(t, err)
	require.Equal(t, job.Instructions, instructions)
	require.Empty(t, header.Get("Evil"))

	server.Close()
	require.ErrorContains(t, worker.Check(t.Context()), "not listening")
	_, err = worker.Run(t.Context(), job)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "hush")
}

func TestHTTPAgentFailsOnceAndIsNotAskedAgain(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		`500: "out of ink"`: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "out of ink", http.StatusInternalServerError)
		},
		"307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/again", http.StatusTemporaryRedirect)
		},
		"call the agent": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
		"larger than 4 MiB": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, strings.Repeat("x", job.MaxResult+1))
		},
	} {
		var calls atomic.Int32
		worker, _ := httpAgent(t, func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) > 1 { // Go retries only on a connection that has been used
				handler(w, r)
			}
		})
		_, err := worker.Run(t.Context(), agent.Job{})
		require.NoError(t, err)
		_, err = worker.Run(t.Context(), agent.Job{})
		require.ErrorContains(t, err, want)
		require.EqualValues(t, 2, calls.Load())
	}
}

func TestHTTPAgentStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	worker, _ := httpAgent(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := worker.Run(ctx, agent.Job{})
	require.ErrorIs(t, err, context.Canceled)

	_, err = agent.HTTP("localhost:8080")
	require.ErrorContains(t, err, "must look like")
}
