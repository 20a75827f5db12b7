package bench

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// Loopback returns host as a loopback address, or an error. It resolves no
// name, so nothing can turn out to be another machine.
func Loopback(host string) (netip.Addr, error) {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddr(host)
	if err != nil || !address.IsLoopback() {
		return netip.Addr{}, fmt.Errorf("%q is not a loopback address; load goes only to this machine, as 127.0.0.1, [::1] or localhost", host)
	}
	return address, nil
}

// Dial connects to a loopback address, and refuses any other.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	loopback, err := Loopback(host)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(loopback.String(), port))
}

// HTTP reaches loopback only, and keeps enough connections open for a load.
var HTTP = &http.Client{Transport: &http.Transport{DialContext: Dial, MaxIdleConnsPerHost: 256}}

// Get returns the body at a loopback URL. Any status but 200 is an error.
func Get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	reply, err := HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s: %.200s", url, reply.Status, body)
	}
	return body, err
}
