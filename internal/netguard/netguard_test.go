package netguard

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckAddr(t *testing.T) {
	for _, class := range []struct {
		addresses              string
		byDefault, withPrivate bool
	}{
		{"1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101", true, true},
		{`127.0.0.1 127.9.9.9 ::1 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 fd12::1%eth0
		  ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1`, false, true},
		{`0.0.0.0 0.1.2.3 :: 169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fe80::1 fe80::1%eth0
		  fd00:ec2::254 100.100.100.200 224.0.0.1 ff02::1 255.255.255.255 240.0.0.1 198.18.0.1 192.0.0.8
		  2002:7f00:1::1 2001::1 2001:db8::1 ::127.0.0.1 fec0::1 64:ff9b:1::1`, false, false},
	} {
		for text := range strings.FieldsSeq(class.addresses) {
			addr := netip.MustParseAddr(text)
			require.Equal(t, class.byDefault, Dialer{}.CheckAddr(addr) == nil, text)
			require.Equal(t, class.withPrivate, Dialer{AllowPrivate: true}.CheckAddr(addr) == nil, text)
		}
	}
	require.ErrorIs(t, Dialer{}.CheckAddr(netip.Addr{}), ErrForbidden)
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestLoopbackNeedsConsentHoweverItIsSpelled(t *testing.T) {
	_, port, _ := net.SplitHostPort(listen(t).Addr().String())
	for _, host := range []string{"127.0.0.1", "localhost", "::ffff:127.0.0.1"} {
		address := net.JoinHostPort(host, port)
		_, err := Dialer{}.DialContext(t.Context(), "tcp", address)
		require.ErrorIs(t, err, ErrForbidden, host)

		conn, err := Dialer{AllowPrivate: true}.DialContext(t.Context(), "tcp4", address)
		require.NoError(t, err, host)
		conn.Close()
	}
}

func TestOnionNeedsAProxy(t *testing.T) {
	for _, host := range []string{"shop.onion", "SHOP.Onion."} {
		require.ErrorIs(t, Dialer{AllowPrivate: true}.CheckHost(host), errOnion)
	}
}

func TestOnionNameGoesToTheProxyUnresolved(t *testing.T) {
	socks := listen(t)
	go func() {
		conn, err := socks.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		greeting, request := make([]byte, 3), make([]byte, 5+len("shop.onion")+2)
		_, _ = io.ReadFull(conn, greeting)
		_, _ = conn.Write([]byte{5, 0})
		_, _ = io.ReadFull(conn, request)
		_, _ = conn.Write(append([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0}, request[5:len(request)-2]...))
	}()

	conn, err := Dialer{SOCKSProxy: socks.Addr().String()}.DialContext(t.Context(), "tcp", "shop.onion:443")
	require.NoError(t, err)
	defer conn.Close()
	asked, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Equal(t, "shop.onion", string(asked))
}

func TestHTTPClientUsesNoAmbientProxyAndFollowsNoRedirect(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()

	client := Dialer{AllowPrivate: true}.HTTPClient()
	require.Nil(t, client.Transport.(*http.Transport).Proxy)
	response, err := client.Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusFound, response.StatusCode)
}
