package bench

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRunTimesEachOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timing, err := Run(t.Context(), Load{Count: 100}, func(_ context.Context, _, n int) error {
			time.Sleep(time.Duration(100-n) * time.Second)
			return nil
		})
		require.NoError(t, err)
		require.Equal(t, Timing{
			Count: 100, Elapsed: 5050 * time.Second, Rate: 100.0 / 5050,
			P50: 50 * time.Second, P99: 99 * time.Second, Max: 100 * time.Second,
		}, timing)
	})
}

func TestRunStopsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(context.Context, int, int) error { time.Sleep(3 * time.Second); return nil }
		timing, err := Run(t.Context(), Load{Workers: 4, Duration: 10 * time.Second}, slow)
		require.NoError(t, err)
		require.Equal(t, 16, timing.Count)
		require.Equal(t, 12*time.Second, timing.Elapsed)

		_, err = Run(t.Context(), Load{}, slow)
		require.ErrorContains(t, err, "needs a duration or a count")

		wrong := errors.New("wrong reply")
		_, err = Run(t.Context(), Load{Workers: 4, Duration: time.Hour}, func(context.Context, int, int) error { return wrong })
		require.ErrorIs(t, err, wrong)
	})
}

func TestOnlyLoopbackPasses(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "127.9.9.9", "::1", "LocalHost"} {
		_, err := Loopback(host)
		require.NoError(t, err, host)
	}
	for _, host := range []string{"", "0.0.0.0", "192.0.2.1", "::", "relay.invalid", "localhost.invalid", "127.0.0.1.invalid"} {
		_, err := Loopback(host)
		require.ErrorContains(t, err, "not a loopback address", host)
	}
}

func TestHeapSeesLiveMemory(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(pprof.Index))
	defer server.Close()
	live := make([]byte, 64<<20)
	heap, err := Heap(t.Context(), server.URL)
	require.NoError(t, err)
	require.InDelta(t, len(live), heap, 16<<20)
	runtime.KeepAlive(live)
}

func TestFigures(t *testing.T) {
	require.Equal(t,
		[]string{"18,400", "999", "8.04", "1.50 ms", "250 µs", "2.00 s", "367 MiB", "0.450×", "-", "-"},
		[]string{
			Number(18_449), Number(999.2), Number(8.041), Duration(1500 * time.Microsecond), Duration(250 * time.Microsecond),
			Duration(2 * time.Second), MiB(367 << 20), Ratio(45, 100), Ratio(1, 0), MiB(0),
		})
}
