package regtest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/protocol"
)

const price, fee = 50 * protocol.Sat, protocol.Sat

func invoice(t *testing.T, payee *Node) string {
	added, err := payee.Client().AddInvoice(t.Context(), &lnrpc.Invoice{ValueMsat: int64(price)})
	require.NoError(t, err)
	return added.PaymentRequest
}

func pay(t *testing.T, payer *Node, invoice string) lightning.PaymentState {
	node, err := lnd.Dial(payer.Credentials)
	require.NoError(t, err)
	defer node.Close()
	payment, err := node.Pay(t.Context(), lightning.PaymentRequest{Invoice: invoice, MaxFee: fee})
	require.NoError(t, err)
	return payment.State
}

// awaitOutage waits for a node to drop its peer. A payment sent sooner would queue for the link.
func awaitOutage(t *testing.T, node, peer *Node) {
	require.NoError(t, node.awaitChannels(t.Context(), func(channel *lnrpc.Channel) error {
		if channel.RemotePubkey == peer.PubKey && channel.Active {
			return errors.New("the channel is still active")
		}
		return nil
	}))
}

func TestNetwork(t *testing.T) {
	ctx := t.Context()
	var steps []string
	network, err := Start(ctx, Options{Progress: func(p Progress) { steps = append(steps, p.Step) }})
	require.NoError(t, err)
	defer network.Close()
	require.Contains(t, steps, "opening channels")
	buyer, seller, router := network.Node("buyer"), network.Node("seller"), network.Node(Router)
	require.Equal(t, lightning.PaymentSucceeded, pay(t, buyer, invoice(t, seller)))

	for _, victim := range []*Node{seller, router} {
		unpaid := invoice(t, seller)
		victim.Kill()
		awaitOutage(t, map[*Node]*Node{seller: router, router: buyer}[victim], victim)
		require.NoError(t, network.Mine(ctx, 1))
		require.Equal(t, lightning.PaymentFailed, pay(t, buyer, unpaid))
		require.NoError(t, victim.Restart(ctx))
		require.Equal(t, lightning.PaymentSucceeded, pay(t, buyer, unpaid), "after %s restarted", victim.Name)
	}
	for node, want := range map[*Node]protocol.Msat{buyer: InitialBalance - 3*(price+fee), seller: InitialBalance + 3*price} {
		balance, err := node.SettledBalance(ctx)
		require.NoError(t, err)
		require.Equal(t, want, balance, node.Name)
	}
	require.Equal(t, http.StatusOK, askREST(t, buyer))

	require.NoError(t, network.Close())
	require.NoDirExists(t, network.Dir())
	for _, address := range []string{buyer.GRPCAddress, router.RESTAddress, network.chain.address} {
		_, err := net.Dial("tcp", address)
		require.Error(t, err, "something still listens")
	}
}

func askREST(t *testing.T, node *Node) int {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(node.Credentials.Cert)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+node.RESTAddress+"/v1/getinfo", nil)
	require.NoError(t, err)
	request.Header.Set("Grpc-Metadata-macaroon", hex.EncodeToString(node.Credentials.Macaroon))
	reply, err := client.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestBadNamesAreRefused(t *testing.T) {
	for want, options := range map[string]Options{
		`"../x" cannot name a node`:      {Nodes: []string{"../x"}},
		`already a node called "router"`: {Nodes: []string{Router}},
		`already a node called "seller"`: {Unannounced: []string{"seller"}},
	} {
		_, err := Start(t.Context(), options)
		require.ErrorContains(t, err, want)
	}
}

func TestBuildWithoutGoNamesTheRemedy(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("PATH", "")
	_, err := Build(t.Context(), nil)
	require.ErrorContains(t, err, "install Go")
}
