package seller

import (
	"net"
	"net/http"
	"sync"
)

// ShareConnections returns an http.Server's ConnState that hangs up on a caller who already has limit
// connections, so that none can take them all. Loopback has no limit: a tunnel brings everyone from there.
func ShareConnections(limit int) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	open := map[string]int{}
	return func(connection net.Conn, state http.ConnState) {
		remote, isTCP := connection.RemoteAddr().(*net.TCPAddr)
		if !isTCP || remote.IP.IsLoopback() || state != http.StateNew && state != http.StateClosed {
			return
		}
		caller := networkOf(remote.String())
		mu.Lock()
		defer mu.Unlock()
		if state == http.StateNew {
			if open[caller]++; open[caller] > limit {
				connection.Close() // the server still reports it as closed
			}
		} else if open[caller]--; open[caller] == 0 {
			delete(open, caller)
		}
	}
}
