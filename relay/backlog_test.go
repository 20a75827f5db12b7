package relay

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// A pipe has no buffer, so all that is sent to one counts until it is read.
func pipedOutbox(t *testing.T, b *backlogs) (*outbox, net.Conn) {
	near, far := net.Pipe()
	o := b.open(near)
	t.Cleanup(func() { o.close(); far.Close() })
	return o, far
}

func TestThoseFurthestBehindAreDroppedToKeepTheTotal(t *testing.T) {
	const kiB = 1 << 10
	dropped := 0
	b := &backlogs{each: 64 * kiB, limit: 100 * kiB, onSlow: func() { dropped++ }}
	sizes := []int{10 * kiB, 50 * kiB, 30 * kiB, 20 * kiB}
	var clients []net.Conn
	for _, size := range sizes {
		o, client := pipedOutbox(t, b)
		o.send(make([]byte, size))
		clients = append(clients, client)
		require.LessOrEqual(t, b.total.Load(), b.limit)
	}
	require.Equal(t, 1, dropped)
	for i, client := range clients {
		const header = 4
		_, err := io.ReadFull(client, make([]byte, header+sizes[i]))
		if sizes[i] != 50*kiB {
			require.NoError(t, err)
		}
	}
	require.Eventually(t, func() bool { return b.total.Load() == 0 }, writeTimeout, writeTimeout/10_000)
}

func TestWhatWaitsForStoredResultsCountsUntilItIsLetGo(t *testing.T) {
	b := &backlogs{each: 100, limit: 1000, onSlow: func() {}}
	o, _ := pipedOutbox(t, b)
	h, sub := newHub(), &subscription{conn: &conn{out: o}}
	h.add(sub)
	sub.deliver(announcement{record: make([]byte, 60)})
	require.EqualValues(t, 60, b.total.Load())
	h.remove(sub)
	require.Zero(t, b.total.Load())
}
