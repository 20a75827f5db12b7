package netguard

import (
	"net/netip"
	"slices"
)

var (
	// sharedSpace is carrier-grade NAT, which overlay networks such as Tailscale use too.
	sharedSpace = netip.MustParsePrefix("100.64.0.0/10")
	globalIPv6  = netip.MustParsePrefix("2000::/3")
	nat64       = netip.MustParsePrefix("64:ff9b::/96")

	// reserved holds what no peer can have and netip.Addr has no predicate for.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.100.100.200/32"), // cloud metadata
		netip.MustParsePrefix("168.63.129.16/32"),   // cloud metadata
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // includes Teredo, which embeds an IPv4 address
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4, likewise
		netip.MustParsePrefix("3fff::/20"),
		netip.MustParsePrefix("fd00:ec2::/32"), // cloud metadata
	}
)

// CheckAddr reports whether d may connect to addr.
func (d Dialer) CheckAddr(addr netip.Addr) error {
	addr = addr.WithZone("").Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	switch {
	case slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) }):
		return errSpecial
	case addr.IsLoopback(), addr.IsPrivate(), sharedSpace.Contains(addr):
		if !d.AllowPrivate {
			return errPrivate
		}
	case !addr.IsGlobalUnicast(), addr.Is6() && !globalIPv6.Contains(addr):
		return errSpecial
	}
	return nil
}
