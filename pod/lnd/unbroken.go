package lnd

import (
	"context"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/souk-market/souk/protocol"
)

// rememberedInvoices is far more than a seller has open. One that is forgotten only takes longer to settle.
const rememberedInvoices = 8192

// unbroken knows the invoices since whose making nothing has suggested that lnd restarted.
type unbroken struct {
	conn   *grpc.ClientConn
	breaks atomic.Uint64
	made   *lru.Cache[protocol.Hash, uint64] // after how many breaks
}

// watchBreaks watches until the connection is closed.
func watchBreaks(conn *grpc.ClientConn) *unbroken {
	u := &unbroken{conn: conn}
	u.made, _ = lru.New[protocol.Hash, uint64](rememberedInvoices)
	go func() {
		for state := conn.GetState(); state != connectivity.Shutdown; state = conn.GetState() {
			if conn.WaitForStateChange(context.Background(), state); state == connectivity.Ready {
				u.suspectRestart()
			}
		}
	}()
	return u
}

func (u *unbroken) suspectRestart() { u.breaks.Add(1) }

func (u *unbroken) add(hash protocol.Hash) { u.made.Add(hash, u.breaks.Load()) }

func (u *unbroken) has(hash protocol.Hash) bool {
	breaks, made := u.made.Peek(hash)
	return made && breaks == u.breaks.Load() && u.conn.GetState() == connectivity.Ready
}
