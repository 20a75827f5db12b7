package lnd

import (
	"testing"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/stretchr/testify/require"
)

func TestAHoldIsJudgedByItsChannel(t *testing.T) {
	const alias, expiry = 77, 1000
	parts := []*lnrpc.InvoiceHTLC{
		{ChanId: alias, HtlcIndex: 2, State: lnrpc.InvoiceHTLCState_CANCELED},
		{ChanId: alias, HtlcIndex: 3, State: lnrpc.InvoiceHTLCState_ACCEPTED, ExpiryHeight: expiry},
	}
	for name, c := range map[string]struct {
		change                func(*lnrpc.Channel)
		wasActive, gone, wait bool
	}{
		"up for long":           {change: func(*lnrpc.Channel) {}},
		"closing in agreement":  {change: func(c *lnrpc.Channel) { c.Active = false }},
		"closed":                {change: func(c *lnrpc.Channel) { c.AliasScids = nil }},
		"just back":             {change: func(c *lnrpc.Channel) { c.Uptime = 1 }, wait: true},
		"just back, late":       {change: func(c *lnrpc.Channel) { c.Uptime = 20 }, wait: true},
		"back since a look":     {change: func(c *lnrpc.Channel) { c.Uptime = 4 }, wasActive: true},
		"down again":            {change: func(c *lnrpc.Channel) { c.Active, c.Uptime = false, 4 }, wasActive: true, wait: true},
		"slow to come up":       {change: func(c *lnrpc.Channel) { c.Active, c.Uptime = false, 10 }, wait: true},
		"sent back":             {change: func(c *lnrpc.Channel) { c.PendingHtlcs = nil }, gone: true},
		"only one of ours left": {change: func(c *lnrpc.Channel) { c.PendingHtlcs[0].Incoming = false }, gone: true},
	} {
		channel := &lnrpc.Channel{
			ChanId: 1, AliasScids: []uint64{alias}, Active: true, Uptime: 3600, PendingHtlcs: []*lnrpc.HTLC{{Incoming: true, HtlcIndex: 3}},
		}
		c.change(channel)
		lastLook := []*lnrpc.Channel{{ChanId: alias, Active: c.wasActive}}
		gone, until := judgeHold(parts, []*lnrpc.Channel{channel}, lastLook)
		require.Equal(t, c.gone, gone, name)
		require.Equal(t, c.wait, until > 0, name)
		require.Less(t, until, int64(expiry-12), "lnd would cancel the hold first")
	}
}
