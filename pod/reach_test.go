//go:debug x509usefallbackroots=1

package pod_test

import (
	"context"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/podtest"
)

// TestMain makes the certificate of httptest's servers one that a public authority signed.
func TestMain(m *testing.M) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	x509.SetFallbackRoots(roots)
	m.Run()
}

// forward passes each connection to the address that route gives for it.
func forward(t *testing.T, route func(net.Conn) string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				if far, err := net.Dial("tcp", route(near)); err == nil {
					go func() { _, _ = io.Copy(far, near); far.Close() }()
					_, _ = io.Copy(near, far)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func sellerAt(t *testing.T, place func(*pod.Options)) (*podtest.Market, *podtest.Pod) {
	t.Parallel()
	market := podtest.NewMarket(t, 1)
	return market, market.Pod("shop", podtest.Selling(market.Service("upper", podtest.Upper)), place)
}

func TestASellerBehindATunnel(t *testing.T) {
	market, seller := sellerAt(t, func(o *pod.Options) {
		listen := o.Config.Selling.Listen
		o.Config.Selling.PublicURL = "https://" + forward(t, func(net.Conn) string { return listen })
	})
	require.Equal(t, "X", string(market.Pod("shopper").Buy(seller.Address("upper"), "x").Output()))
}

func TestASellerBehindAReverseProxy(t *testing.T) {
	market, seller := sellerAt(t, func(o *pod.Options) {
		proxy := httptest.NewTLSServer(http.StripPrefix("/shop", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: o.Config.Selling.Listen})))
		t.Cleanup(proxy.Close)
		o.Config.Selling.PublicURL, o.Config.Selling.BehindProxy = proxy.URL+"/shop/", true
	})
	require.Equal(t, "X", string(market.Pod("shopper").Buy(seller.Address("upper"), "x").Output()))
}

func TestASellerAtAnOnionAddress(t *testing.T) {
	const onion = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.onion"
	market, seller := sellerAt(t, func(o *pod.Options) { o.Config.Selling.PublicURL = "https://" + onion })
	var asked atomic.Value
	socks := forward(t, func(conn net.Conn) string {
		read := func(size int) []byte {
			data := make([]byte, size)
			_, _ = io.ReadFull(conn, data)
			return data
		}
		read(int(read(2)[1]))
		_, _ = conn.Write([]byte{5, 0})
		name := string(read(int(read(5)[4])))
		asked.Store([]any{name, binary.BigEndian.Uint16(read(2))})
		_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		return seller.Options.Config.Selling.Listen
	})
	withTor := market.Pod("shopper", func(o *pod.Options) { o.Config.Peers.AllowPrivate, o.Config.Peers.SOCKSProxy = false, socks })
	require.Equal(t, "X", string(withTor.Buy(seller.Address("upper"), "x").Output()))
	require.Equal(t, []any{onion, uint16(443)}, asked.Load())
	require.Contains(t, market.Pod("plain").Buy(seller.Address("upper"), "x").Reason, "onion")
}

func TestNothingIsSentToTheWrongTLSKey(t *testing.T) {
	var reached atomic.Bool
	market, seller := sellerAt(t, func(o *pod.Options) {
		impostor := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
		t.Cleanup(impostor.Close)
		o.Config.Selling.PublicURL = impostor.URL
	})
	buyer := market.Pod("shopper")
	require.Contains(t, buyer.Buy(seller.Address("upper"), "x").Reason, "TLS key is not the one it named")
	require.False(t, reached.Load())
	require.Equal(t, podtest.Balance, buyer.Lightning.Balance())
}

func TestPrivateAddressesAreRefusedByDefault(t *testing.T) {
	market, seller := sellerAt(t, func(*pod.Options) {})
	refused := market.Pod("shopper", func(o *pod.Options) { o.Config.Peers.AllowPrivate = false }).Buy(seller.Address("upper"), "x")
	require.Equal(t, job.Cancelled, refused.State)
	require.Contains(t, refused.Reason, "private")
}

func TestTheCertificateForStockClientsSurvivesARestart(t *testing.T) {
	_, seller := sellerAt(t, func(*pod.Options) {})
	before, err := os.ReadFile(filepath.Join(seller.Dir, pod.CertFile))
	require.NoError(t, err)
	seller.Restart()
	after, err := os.ReadFile(filepath.Join(seller.Dir, pod.CertFile))
	require.NoError(t, err)
	require.Equal(t, before, after)
	block, _ := pem.Decode(after)
	certificate, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	require.NoError(t, certificate.VerifyHostname("127.0.0.1"))
}

func TestDoctorNamesWhatIsWrong(t *testing.T) {
	market, seller := sellerAt(t, func(*pod.Options) {})
	broken := func() map[string]string {
		parts := map[string]string{}
		for _, finding := range seller.Doctor(context.Background()) {
			if finding.Health == pod.Broken {
				require.NotEmpty(t, finding.Remedy)
				parts[finding.Part] = finding.Detail
			}
		}
		return parts
	}
	podtest.Eventually(t, "a clean bill of health", func() bool { return len(broken()) == 0 })

	seller.Options.Config.Selling.PublicURL = "https://" + market.Address()
	seller.Options.Config.Services[0].URL = "http://" + market.Address()
	seller.Restart()
	seller.Lightning.SetSynced(false)
	market.Relays[0].Stop()
	found := broken()
	for part, want := range map[string]string{"lightning": "not synced", "relays": "no relay answers", "agent": "upper", "address": "refused"} {
		require.Contains(t, found[part], want)
	}
}
