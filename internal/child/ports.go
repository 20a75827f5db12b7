package child

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// These lie below the ports that systems give to outgoing connections and to
// listeners on port 0, so none is taken while its program restarts.
const (
	firstPort = 20000
	portCount = 12000
)

// Address reserves a free loopback TCP address for the life of the group.
func (g *Group) Address() (string, error) {
	var err error
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		// Holding the UDP port of the same number keeps other groups off it, in any process.
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		if err = checkFree(address); err != nil {
			claim.Close()
			continue
		}
		g.mu.Lock()
		g.ports = append(g.ports, claim)
		g.mu.Unlock()
		return address, nil
	}
	return "", fmt.Errorf("find a free loopback port: %w", err)
}

func checkFree(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
