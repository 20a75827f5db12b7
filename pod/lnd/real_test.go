package lnd_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/protocol"
)

func TestOnRealLnd(t *testing.T) {
	network, err := regtest.Start(t.Context(), regtest.Options{Unannounced: []string{"home"}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, network.Close()) })
	buyer, seller := network.Node("buyer"), network.Node("seller")

	// Passing with baked macaroons shows that they allow all that a pod does.
	t.Run("contract", func(t *testing.T) {
		lightningtest.RunContract(t, lightningtest.Rig{Payer: party(t, buyer), Payee: party(t, seller), Mine: network.Mine})
	})
	t.Run("unannounced channel", func(t *testing.T) { paysThroughHints(t, party(t, buyer), party(t, network.Node("home"))) })
	t.Run("baked macaroon", func(t *testing.T) { bakedMacaroonIsNarrow(t, buyer) })
	t.Run("unfit macaroons", func(t *testing.T) { unfitMacaroonsAreRefused(t, buyer) })
	t.Run("wrong credentials", func(t *testing.T) { errorsNameTheRemedy(t, buyer, seller) })
	t.Run("lndconnect", func(t *testing.T) { connectsByURI(t, buyer) })
}

func dial(t *testing.T, credentials lnd.Credentials) *lnd.Node {
	node, err := lnd.Dial(credentials)
	require.NoError(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

func bake(t *testing.T, node *regtest.Node) lnd.Credentials {
	narrow, err := lnd.Bake(t.Context(), node.Credentials)
	require.NoError(t, err)
	return narrow
}

func party(t *testing.T, real *regtest.Node) lightningtest.Party {
	node := dial(t, bake(t, real))
	return lightningtest.Party{
		Node: node, Balance: real.SettledBalance, Kill: real.Kill,
		Restart: func(ctx context.Context) error {
			err := real.Restart(ctx)
			for err == nil {
				if _, down := node.Info(ctx); down == nil {
					break
				}
				time.Sleep(50 * time.Millisecond)
				err = ctx.Err()
			}
			return err
		},
	}
}

func paysThroughHints(t *testing.T, payer, payee lightning.Node) {
	ctx, paymentEnded := context.WithCancel(t.Context())
	info, err := payee.Info(ctx)
	require.NoError(t, err)
	_, err = payer.EstimateFee(ctx, info.PubKey, protocol.Sat)
	require.ErrorContains(t, err, "unannounced")

	preimage := protocol.NewPreimage()
	invoice, err := payee.AddHoldInvoice(ctx, lightning.InvoiceRequest{Hash: preimage.Hash(), Amount: 50 * protocol.Sat})
	require.NoError(t, err)
	go func() {
		if _, err := payee.AwaitInvoice(ctx, preimage.Hash()); err == nil {
			_ = payee.SettleInvoice(ctx, preimage) // the payment shows whether it worked
		}
	}()
	payment, err := payer.Pay(ctx, lightning.PaymentRequest{Invoice: invoice, MaxFee: 2 * protocol.Sat})
	paymentEnded()
	require.NoError(t, err)
	require.Equal(t, preimage, payment.Preimage, payment.Failure)
}

func bakedMacaroonIsNarrow(t *testing.T, node *regtest.Node) {
	ctx, admin := t.Context(), node.Client()
	wide, err := lnd.Inspect(node.Credentials.Macaroon)
	require.NoError(t, err)
	require.Contains(t, wide.Excess, "onchain:write")
	require.Empty(t, wide.Missing)

	narrow := bake(t, node)
	scope, err := lnd.Inspect(narrow.Macaroon)
	require.NoError(t, err)
	require.Equal(t, lnd.Scope{RootKeyID: scope.RootKeyID}, scope)
	kept, err := lnd.Bake(ctx, narrow)
	require.NoError(t, err)
	require.Equal(t, narrow, kept)

	conn, err := narrow.Connect()
	require.NoError(t, err)
	defer conn.Close()
	pod := lnrpc.NewLightningClient(conn)
	address, err := admin.NewAddress(ctx, &lnrpc.NewAddressRequest{})
	require.NoError(t, err)
	_, err = pod.SendCoins(ctx, &lnrpc.SendCoinsRequest{Addr: address.Address, Amount: 10_000, SatPerVbyte: 1})
	require.ErrorContains(t, err, "permission denied")
	_, err = pod.BakeMacaroon(ctx, &lnrpc.BakeMacaroonRequest{Permissions: []*lnrpc.MacaroonPermission{{Entity: "onchain", Action: "write"}}})
	require.ErrorContains(t, err, "permission denied")

	channels, err := pod.ListChannels(ctx, &lnrpc.ListChannelsRequest{})
	require.NoError(t, err)
	txid, output, _ := strings.Cut(channels.Channels[0].ChannelPoint, ":")
	point := &lnrpc.ChannelPoint{FundingTxid: &lnrpc.ChannelPoint_FundingTxidStr{FundingTxidStr: txid}}
	_, err = fmt.Sscan(output, &point.OutputIndex)
	require.NoError(t, err)
	closing, err := pod.CloseChannel(ctx, &lnrpc.CloseChannelRequest{ChannelPoint: point, Force: true})
	require.NoError(t, err)
	_, err = closing.Recv()
	require.ErrorContains(t, err, "permission denied")

	revoke := &lnrpc.DeleteMacaroonIDRequest{}
	_, err = fmt.Sscan(scope.RootKeyID, &revoke.RootKeyId)
	require.NoError(t, err)
	_, err = admin.DeleteMacaroonID(ctx, revoke)
	require.NoError(t, err)
	_, err = dial(t, narrow).Info(ctx)
	require.ErrorContains(t, err, "was revoked")
	_, err = dial(t, node.Credentials).Info(ctx)
	require.NoError(t, err)
}

// allowing returns credentials with permissions written like "info:read".
func allowing(t *testing.T, node *regtest.Node, permissions ...string) lnd.Credentials {
	request := &lnrpc.BakeMacaroonRequest{}
	for _, permission := range permissions {
		entity, action, _ := strings.Cut(permission, ":")
		request.Permissions = append(request.Permissions, &lnrpc.MacaroonPermission{Entity: entity, Action: action})
	}
	baked, err := node.Client().BakeMacaroon(t.Context(), request)
	require.NoError(t, err)
	credentials := node.Credentials
	credentials.Macaroon, err = hex.DecodeString(baked.Macaroon)
	require.NoError(t, err)
	return credentials
}

func unfitMacaroonsAreRefused(t *testing.T, node *regtest.Node) {
	_, err := lnd.Bake(t.Context(), allowing(t, node, "info:read", "invoices:read", "invoices:write", "offchain:read"))
	require.ErrorContains(t, err, "does not allow /routerrpc.Router/SendPaymentV2;")

	byHand := strings.Fields(lnd.BakeCommand())[4:]
	_, err = lnd.Bake(t.Context(), allowing(t, node, byHand...))
	require.NoError(t, err)
	_, err = lnd.Bake(t.Context(), allowing(t, node, append(byHand, "onchain:write")...))
	require.ErrorContains(t, err, "more than a pod needs: onchain:write;")
}

func errorsNameTheRemedy(t *testing.T, node, other *regtest.Node) {
	good := node.Credentials
	for remedy, credentials := range map[string]lnd.Credentials{
		"use its current tls.cert": {Address: good.Address, Cert: other.Credentials.Cert, Macaroon: good.Macaroon},
		"comes from another node":  {Address: good.Address, Cert: good.Cert, Macaroon: other.Credentials.Macaroon},
		"not its REST":             {Address: node.RESTAddress, Cert: good.Cert, Macaroon: good.Macaroon},
		"lncli bakemacaroon":       allowing(t, node, "invoices:read"),
	} {
		_, err := dial(t, credentials).Info(t.Context())
		require.ErrorContains(t, err, remedy)
		require.NotContains(t, err.Error(), hex.EncodeToString(credentials.Macaroon))
	}
}

func connectsByURI(t *testing.T, node *regtest.Node) {
	cert, _ := pem.Decode(node.Credentials.Cert)
	encode := base64.RawURLEncoding.EncodeToString
	credentials, err := lnd.ParseConnectURI("lndconnect://" + node.GRPCAddress + "?cert=" + encode(cert.Bytes) + "&macaroon=" + encode(node.Credentials.Macaroon))
	require.NoError(t, err)
	info, err := dial(t, credentials).Info(t.Context())
	require.NoError(t, err)
	require.Equal(t, node.PubKey, info.PubKey)
}
