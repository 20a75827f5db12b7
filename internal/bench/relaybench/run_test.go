package relaybench

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

func small(url string, workloads ...string) Options {
	options := DefaultOptions()
	options.Targets, options.Sizes, options.Workloads = []Target{{Name: "test", URL: url}}, []int{1000}, workloads
	options.Duration, options.Batch, options.Connections, options.Subscriptions, options.Idle = time.Second, 200, 2, 150, 20
	return options
}

// distorted passes traffic on to a relay, and sends what change makes of each reply.
func distorted(t *testing.T, url string, change func(reply []byte) [][]byte) string {
	forward := func(ctx context.Context, from, to *websocket.Conn, change func([]byte) [][]byte) {
		defer to.Close(websocket.StatusNormalClosure, "")
		for {
			_, message, err := from.Read(ctx)
			if err != nil {
				return
			}
			for _, changed := range change(message) {
				_ = to.Write(ctx, websocket.MessageText, changed) // the other direction's read notices
			}
		}
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer client.Close(websocket.StatusNormalClosure, "")
		upstream, _, err := websocket.Dial(t.Context(), url, nil) //nolint:bodyclose // Dial closes it
		if err != nil {
			return
		}
		go forward(t.Context(), client, upstream, func(message []byte) [][]byte { return [][]byte{message} })
		forward(t.Context(), upstream, client, change)
	}))
	t.Cleanup(proxy.Close)
	return "ws" + strings.TrimPrefix(proxy.URL, "http")
}

func TestRun(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	server := relaytest.Start(t, func(options *relay.Options) { options.Config.RateLimits.Disabled = true })

	t.Run("every workload gives a figure", func(t *testing.T) {
		options := small(server.URL, Workloads()...)
		options.Duration = 200 * time.Millisecond
		report, err := Run(t.Context(), options)
		require.NoError(t, err)
		require.NoError(t, report.Err("test"))
		require.Equal(t,
			[]string{"ingest", "listings", "feedback", "profiles", "fanout", "topup", "evidence", "inbox", "mixed reads", "mixed writes", "connections"},
			distinct(report, func(result Result) string { return result.Workload }))
		require.Equal(t, 1000, report[0].Timing.Count)
	})

	t.Run("a second run keeps the store and adds new events", func(t *testing.T) {
		report, err := Run(t.Context(), small(server.URL, "topup"))
		require.NoError(t, err)
		require.NoError(t, report.Err("test"))
		require.Len(t, report, 1)
	})

	for name, fault := range map[string]struct {
		workload, in string
		change       func(reply []byte) [][]byte
	}{
		"a missing event": {"listings", `["price","493","sat"]`, func([]byte) [][]byte { return nil }},
		"a doubled event": {"profiles", `Agent 11\"`, func(reply []byte) [][]byte { return [][]byte{reply, reply} }},
		"altered events": {"feedback", `"rating"`, func(reply []byte) [][]byte {
			return [][]byte{bytes.Replace(reply, []byte(`"rating"`), []byte(`"Rating"`), 1)}
		}},
		"a misdelivered event": {"fanout", `["EVENT","1",`, func(reply []byte) [][]byte {
			return [][]byte{bytes.Replace(reply, []byte(`"1"`), []byte(`"3"`), 1)}
		}},
	} {
		t.Run(name+" is caught", func(t *testing.T) {
			url := distorted(t, server.URL, func(reply []byte) [][]byte {
				if bytes.Contains(reply, []byte(fault.in)) {
					return fault.change(reply)
				}
				return [][]byte{reply}
			})
			options := small(url, fault.workload)
			options.Duration = time.Minute // the fault ends it sooner
			report, err := Run(t.Context(), options)
			if err == nil {
				err = report.Err("test")
			}
			require.ErrorContains(t, err, "wrong answer")
		})
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]Target{
		"souk":                             {Name: Souk},
		"ws://[::1]:7777":                  {Name: "[::1]:7777", URL: "ws://[::1]:7777"},
		"other=WS://localhost:7777,pid=42": {Name: "other", URL: "ws://localhost:7777", Pid: 42},
	} {
		target, err := ParseTarget(text)
		require.NoError(t, err)
		require.Equal(t, want, target)
	}
	for text, want := range map[string]string{
		"strfry":                       "not a relay",
		"ws://127.0.0.1:7777,pid=x":    "not a relay",
		"ws://relay.invalid":           "not a loopback address",
		"ws://127.0.0.1@relay.invalid": "not a loopback address",
		"ws://192.0.2.1:7777":          "not a loopback address",
	} {
		_, err := ParseTarget(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	options := small("ws://127.0.0.1:1", "listing")
	options.Sizes, options.Duration = []int{10, 1000}, 0
	err := options.check()
	for _, want := range []string{`no workload "listing"`, "--events is 10", "--duration is 0s", "one size only"} {
		require.ErrorContains(t, err, want)
	}
}

func TestReport(t *testing.T) {
	rate := func(relay string, events int, rate float64) Result {
		return Result{Relay: relay, Events: events, Workload: "listings", Timing: bench.Timing{Count: 1, Rate: rate, P99: time.Millisecond}}
	}
	var out strings.Builder
	Report{
		rate("a", 1000, 9000), rate("b", 1000, 1000), rate("a", 10_000, 8100),
		{Relay: "b", Events: 10_000, Workload: "listings", Error: "wrong answer"},
	}.Write(&out)
	require.Equal(t, `1,000 events

workload  a                      b                      a/b
listings  9,000/s (p99 1.00 ms)  1,000/s (p99 1.00 ms)  9.00×

10,000 events

workload  a                      b       a/b
listings  8,100/s (p99 1.00 ms)  failed  -

10,000 events against 1,000

workload  a       b
listings  0.900×  -

b, 10,000 events, listings: wrong answer
`, out.String())
}
