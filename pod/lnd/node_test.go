package lnd

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"log/slog"
	"math"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/ecdsa"
	"github.com/btcsuite/btcd/chaincfg/chainhash"
	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/lightningnetwork/lnd/lnrpc/routerrpc"
	"github.com/lightningnetwork/lnd/lnwire"
	"github.com/lightningnetwork/lnd/zpay32"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"gopkg.in/macaroon.v2"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

func testMacaroon(t testing.TB) []byte {
	id, err := proto.Marshal(&lnrpc.MacaroonId{StorageId: []byte("0"), Ops: []*lnrpc.Op{{Entity: "info", Actions: []string{"read"}}}})
	require.NoError(t, err)
	made, err := macaroon.New([]byte("key"), append([]byte{macaroonIDVersion}, id...), "lnd", macaroon.V2)
	require.NoError(t, err)
	raw, err := made.MarshalBinary()
	require.NoError(t, err)
	return raw
}

// scripted is a router service that misbehaves in ways that real lnd cannot be asked to.
type scripted struct {
	routerrpc.UnimplementedRouterServer
	updates []*lnrpc.Payment
	err     error
}

func (s scripted) TrackPaymentV2(_ *routerrpc.TrackPaymentRequest, stream routerrpc.Router_TrackPaymentV2Server) error {
	for _, update := range s.updates {
		if err := stream.Send(update); err != nil {
			return err
		}
	}
	return s.err
}

func serve(t *testing.T, router scripted) (*httptest.Server, Credentials) {
	services := grpc.NewServer()
	routerrpc.RegisterRouterServer(services, router)
	server := httptest.NewUnstartedServer(services)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	t.Cleanup(server.Close)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server, Credentials{Address: server.Listener.Addr().String(), Cert: cert, Macaroon: testMacaroon(t)}
}

func open(t *testing.T, credentials Credentials) *Node {
	node, err := Dial(credentials)
	require.NoError(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

func TestARestartIsNoticedThoughAProxyKeepsTheConnectionUp(t *testing.T) {
	for said, unbroken := range map[string]bool{
		"payment isn't initiated":                            true,
		"wallet locked, unlock it to enable full RPC access": false,
	} {
		_, credentials := serve(t, scripted{err: status.Error(codes.Unknown, said)})
		node, invoice := open(t, credentials), protocol.Hash{1}
		node.unbroken.add(invoice)
		_, err := node.AwaitPayment(t.Context(), protocol.Hash{2})
		require.Error(t, err)
		require.Equal(t, unbroken, node.unbroken.has(invoice), said)
	}
}

func TestANodeThatDoesNotAnswerInTimeMayHaveRestarted(t *testing.T) {
	_, credentials := serve(t, scripted{err: status.Error(codes.Unknown, "payment isn't initiated")})
	node, invoice := open(t, credentials), protocol.Hash{1}
	node.unbroken.add(invoice)
	_, err := node.AwaitPayment(t.Context(), protocol.Hash{2})
	require.ErrorIs(t, err, lightning.ErrNotFound)
	require.True(t, node.unbroken.has(invoice))

	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	_, err = node.Info(late)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.False(t, node.unbroken.has(invoice))
}

func TestUnknownOutcomeIsNeverAFact(t *testing.T) {
	for want, router := range map[string]scripted{
		"stopped before it answered": {updates: []*lnrpc.Payment{{Status: lnrpc.Payment_IN_FLIGHT}}},
		"without its preimage":       {updates: []*lnrpc.Payment{{Status: lnrpc.Payment_SUCCEEDED, PaymentPreimage: strings.Repeat("0", 64)}}},
		"failed (no such route)":     {err: status.Error(codes.NotFound, "no such route")},
		"cannot be reached":          {err: status.Error(codes.Unavailable, "payment isn't initiated")},
		"run `lncli unlock`":         {err: status.Error(codes.Unknown, "wallet locked, unlock it to enable full RPC access")},
		"still starting":             {err: status.Error(codes.Unknown, "the RPC server is in the process of starting up, but not yet ready to accept calls")},
	} {
		_, credentials := serve(t, router)
		payment, err := open(t, credentials).AwaitPayment(t.Context(), protocol.Hash{1})
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, lightning.ErrNotFound)
		require.Zero(t, payment)
	}
}

func TestErrorsNameTheRemedy(t *testing.T) {
	server, credentials := serve(t, scripted{})
	require.ErrorContains(t, open(t, credentials).CancelInvoice(t.Context(), protocol.Hash{}), "built without invoicesrpc")

	byName := credentials
	byName.Address = strings.Replace(credentials.Address, "127.0.0.1", "localhost", 1)
	_, err := open(t, byName).Info(t.Context())
	require.ErrorContains(t, err, "tlsextradomain")

	server.Close()
	_, err = open(t, credentials).Info(t.Context())
	require.ErrorContains(t, err, "check that it runs")
}

func TestCertificateAsPeopleSaveIt(t *testing.T) {
	_, credentials := serve(t, scripted{updates: []*lnrpc.Payment{{Status: lnrpc.Payment_INITIATED}}})
	credentials.Cert = append([]byte("\ufeff"), bytes.ReplaceAll(credentials.Cert, []byte("\n"), []byte("\r\n"))...)
	payment, err := open(t, credentials).LookupPayment(t.Context(), protocol.Hash{})
	require.NoError(t, err)
	require.Equal(t, lightning.PaymentInFlight, payment.State)
}

func TestDialRefusesMalformedCredentials(t *testing.T) {
	good := testMacaroon(t)
	for want, credentials := range map[string]Credentials{
		"not a host and port": {Address: "https://127.0.0.1:10009", Macaroon: good},
		"not in PEM form":     {Address: "127.0.0.1", Cert: good, Macaroon: good},
		"not an lnd macaroon": {Address: "127.0.0.1", Macaroon: good[:len(good)-5]},
	} {
		_, err := Dial(credentials)
		require.ErrorContains(t, err, want)
	}
}

func TestNegativeFeeLimitNeverReachesTheNode(t *testing.T) {
	_, err := new(Node).Pay(context.Background(), lightning.PaymentRequest{MaxFee: -1})
	require.ErrorIs(t, err, errNegative)
}

func TestCredentialsPrintNoSecret(t *testing.T) {
	credentials := Credentials{Address: "127.0.0.1:1", Macaroon: []byte("secret")}
	require.Equal(t, "lnd at 127.0.0.1:1", fmt.Sprintf("%+v", credentials))
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "node", credentials)
	require.Contains(t, log.String(), `"node":"lnd at 127.0.0.1:1"`)
}

func TestParseConnectURI(t *testing.T) {
	raw := testMacaroon(t)
	secret := base64.RawURLEncoding.EncodeToString(raw)
	for text, address := range map[string]string{
		"lndconnect://node.example:10010?macaroon=" + secret:                                "node.example:10010",
		"LNDCONNECT://node.example?cert=&macaroon=" + secret + "==":                         "node.example:10009",
		"\ufeff lndconnect://[::1]?macaroon=" + secret[:9] + "\r\n" + secret[9:] + "\r\n\n": "[::1]:10009",
	} {
		credentials, err := ParseConnectURI(text)
		require.NoError(t, err)
		require.Equal(t, Credentials{Address: address, Macaroon: raw}, credentials)
	}
	for text, want := range map[string]string{
		"https://node.example?macaroon=" + secret:                "not an lndconnect URI",
		"lndconnect://node.example:x?macaroon=" + secret:         "not an lndconnect URI",
		"lndconnect://?macaroon=" + secret:                       "not a host and port",
		"lndconnect://node.example":                              "no whole macaroon",
		"lndconnect://node.example?macaroon=" + secret[:40]:      "no whole macaroon",
		"lndconnect://node.example?macaroon=*" + secret:          "not base64url",
		"lndconnect://node.example?cert=AAAA&macaroon=" + secret: "certificate in the lndconnect URI is damaged",
	} {
		_, err := ParseConnectURI(text)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), secret[:40])
	}
}

func FuzzParseConnectURI(f *testing.F) {
	f.Add("lndconnect://127.0.0.1:10009?macaroon=" + base64.RawURLEncoding.EncodeToString(testMacaroon(f)))
	f.Fuzz(func(t *testing.T, text string) {
		if credentials, err := ParseConnectURI(text); err == nil {
			again, err := withPort(credentials.Address)
			require.NoError(t, err)
			require.Equal(t, credentials.Address, again)
			require.NotEmpty(t, credentials.Macaroon)
		}
	})
}

func signedInvoice(t *testing.T, network string, options ...func(*zpay32.Invoice)) string {
	key, err := btcec.NewPrivateKey()
	require.NoError(t, err)
	invoice, err := zpay32.NewInvoice(networks[network], [32]byte{1}, time.Now(), append(options, zpay32.Description(""))...)
	require.NoError(t, err)
	text, err := invoice.Encode(zpay32.MessageSigner{SignCompact: func(message []byte) ([]byte, error) {
		return ecdsa.SignCompact(key, chainhash.HashB(message), true), nil
	}})
	require.NoError(t, err)
	return text
}

func TestInvoiceOfAnotherNetworkIsRefused(t *testing.T) {
	names := []string{"mainnet", "testnet", "signet", "regtest", "simnet"}
	for _, made := range names {
		for _, amount := range []lnwire.MilliSatoshi{0, 50_000} {
			invoice := signedInvoice(t, made)
			if amount > 0 {
				invoice = signedInvoice(t, made, zpay32.Amount(amount))
			}
			for _, read := range names {
				_, err := decode(invoice, read)
				require.Equal(t, made == read, err == nil, "made on %s, read on %s: %v", made, read, err)
			}
		}
	}
}

func TestHugeTermsDoNotWrapAround(t *testing.T) {
	terms, err := decode(signedInvoice(t, "regtest", zpay32.CLTVExpiry(1<<32+40)), "regtest")
	require.NoError(t, err)
	require.EqualValues(t, math.MaxUint32, terms.TimeLock)

	_, err = decode(signedInvoice(t, "regtest", zpay32.Amount(lnwire.MilliSatoshi(2*protocol.MaxAmount))), "regtest")
	require.ErrorContains(t, err, "more bitcoin than exists")
}
