package relaybench

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench/corpus"
	"github.com/souk-market/souk/internal/bench/wire"
)

// BenchmarkCeiling finds the most that the load generator can measure on this
// machine, against a relay that does nothing but copy a ready answer out.
func BenchmarkCeiling(b *testing.B) {
	set, err := corpus.Market("ceiling", corpus.MinMarket).Fresh(b.Context(), time.Now())
	require.NoError(b, err)
	for name, shape := range map[string]struct{ slot, count int }{"listings": {1, 50}, "feedback": {9, 100}} {
		b.Run(name, func(b *testing.B) {
			canned := corpus.Query{Filter: []byte("{}")}
			var events [][]byte
			for n := range shape.count {
				events = append(events, set.Event(10*n+shape.slot))
				canned.Want.Add(set.ID(10*n + shape.slot))
			}
			server := httptest.NewServer(answerWith(events))
			defer server.Close()
			readers, err := dial(b.Context(), "ws"+strings.TrimPrefix(server.URL, "http"), DefaultOptions().Connections, wire.Busy)
			require.NoError(b, err)
			defer readers.close()
			for b.Loop() {
				timing, err := query(b.Context(), readers, 2*time.Second, anyOf([]corpus.Query{canned}))
				require.NoError(b, err)
				b.ReportMetric(timing.Rate, "replies/s")
			}
		})
	}
}

func answerWith(events [][]byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		socket, buffered, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			return
		}
		defer socket.Close()
		var reply bytes.Buffer
		var spots []int // where the subscription's id stands in reply
		idSize := 0
		for {
			request, err := wsutil.ReadClientText(buffered)
			if err != nil {
				return
			}
			fields := bytes.Split(request, []byte(`"`))
			if string(fields[1]) != "REQ" {
				continue
			}
			id := fields[3]
			if len(id) != idSize {
				reply.Reset()
				spots, idSize = nil, len(id)
				add := func(kind, rest string) {
					reply.Write(ws.MustCompileFrame(ws.NewTextFrame(fmt.Appendf(nil, `[%q,"%s"%s]`, kind, id, rest))))
					spots = append(spots, reply.Len()-len(rest)-len(`"]`)-len(id))
				}
				for _, event := range events {
					add("EVENT", ","+string(event))
				}
				add("EOSE", "")
			}
			for _, spot := range spots {
				copy(reply.Bytes()[spot:], id)
			}
			if _, err := socket.Write(reply.Bytes()); err != nil {
				return
			}
		}
	}
}
