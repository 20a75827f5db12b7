package web_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/daemon"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/setup"
)

// run runs a daemon until stop or the end of the test, and returns the link that it prints.
func run(t *testing.T, options pod.Options, address string) (link string, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	links, ended := make(chan string, 1), make(chan error, 1)
	options.Logger = slog.New(slog.DiscardHandler)
	go func() {
		ended <- daemon.Run(ctx, options, daemon.Welcome{APIListen: address, Invite: func(link string) { links <- link }})
	}()
	select {
	case link = <-links:
	case err := <-ended:
		require.FailNow(t, "the daemon ended", "%v", err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-ended)
		http.DefaultClient.CloseIdleConnections()
	})
	t.Cleanup(stop)
	return link, stop
}

func TestFirstRun(t *testing.T) {
	market := podtest.NewMarket(t, 1)
	dir, address := t.TempDir()+"/new", market.Address()
	link, stop := run(t, pod.Options{Dir: dir}, address)
	o, stranger := newOwner(t, link), newOwner(t, link)

	stranger.sees(stranger.get("/"), "open the link")
	require.Equal(t, http.StatusForbidden, stranger.get("/claim/GUESS").status)
	require.Equal(t, http.StatusForbidden, stranger.post("/", "passphrase", podtest.Passphrase).status)
	_, err := client.New("http://"+address, "token").Find(t.Context(), client.Search{})
	require.ErrorContains(t, err, "not finished setting it up")
	o.sees(o.get(link), "Public profile")
	stranger.sees(stranger.get(link), "already used")

	profile := []string{
		"name", "Mine", "relays", market.Relays[0].URL, "listen", market.Address(),
		"id", "one", "tags", "text", "price", "50", "agent", "http://" + market.Address(), "id", "two", "tags", "text", "price", "1k",
	}
	o.sees(o.post("key", "passphrase", podtest.Passphrase, "again", podtest.Passphrase), "Public profile")
	o.sees(o.post("profile", profile...), "either url or command", `value="1k"`)
	o.sees(o.post("profile", append(profile, "agent", "http://"+market.Address())...), "Choose a passphrase")
	o.sees(o.post("key", "passphrase", podtest.Passphrase, "again", "mistyped"), "differ")
	require.NoDirExists(t, dir)
	nsec := regexp.MustCompile(`nsec1\w+`).FindString(o.post("key", "passphrase", podtest.Passphrase, "again", podtest.Passphrase).text)
	vault, err := keys.Open(dir, podtest.Passphrase)
	require.NoError(t, err)
	require.Equal(t, vault.Nsec(), nsec)
	require.Contains(t, o.get("key.txt").text, nsec)
	settings, err := config.Load(dir)
	require.NoError(t, err)
	require.Equal(t, address, settings.APIListen)
	require.Len(t, settings.Services, 2)

	// Neither skipping ahead nor a restart gets past a key that was not saved.
	o.sees(o.get("node"), "Save your key")
	stop()
	link, _ = run(t, pod.Options{Dir: dir, Vault: vault}, "")
	require.Equal(t, "http://"+address+"/", link)
	o = signIn(t, link)
	o.sees(o.post("key-saved", "ending", ""), "not how the secret key ends")
	o.sees(o.post("key-saved", "ending", nsec[len(nsec)-6:]), "Instruct your agent")
	o.sees(o.post("instructions", "instructions", "Be brief."), "Connect your Lightning node")

	refused := o.post("node", "way", "uri", "uri", "lndconnect://127.0.0.1?macaroon=c2VjcmV0")
	o.sees(refused, "no whole macaroon")
	require.NotContains(t, refused.text, "c2VjcmV0")
	o.sees(o.post("node", "way", "paths", "macaroon", dir+"/absent"), "read lnd's macaroon")
	require.False(t, setup.IsDeployed(vault))
}

func TestRegisteringOnTheCommandLineVoidsTheLink(t *testing.T) {
	dir, address := t.TempDir(), podtest.NewMarket(t, 0).Address()
	link, _ := run(t, pod.Options{Dir: dir}, address)
	early := newOwner(t, link)
	early.get(link)
	settings := config.Default()
	settings.Name, settings.APIListen = "mine", address
	_, err := setup.Create(dir, settings, podtest.Passphrase)
	require.NoError(t, err)

	early.sees(early.get("key"), "Sign in")
	o := signIn(t, link)
	o.sees(o.get("profile"), "Save your key")
}

func TestDeployingOnRealLnd(t *testing.T) {
	network, err := regtest.Start(t.Context(), regtest.Options{})
	require.NoError(t, err)
	defer network.Close()
	node, market := network.Node("seller"), podtest.NewMarket(t, 1)
	register := func() (config.Config, pod.Options) {
		settings, dir := config.Default(), t.TempDir()
		settings.Name, settings.Relays, settings.Services = "mine", []string{market.Relays[0].URL}, []config.Service{market.Service("upper", podtest.Upper)}
		settings.APIListen, settings.Selling.Listen = market.Address(), market.Address()
		vault, err := setup.Create(dir, settings, podtest.Passphrase)
		require.NoError(t, err)
		return settings, pod.Options{Dir: dir, Vault: vault}
	}

	t.Run("with a URI, and again after a start that failed", func(t *testing.T) {
		settings, options := register()
		squatter, err := net.Listen("tcp", settings.Selling.Listen)
		require.NoError(t, err)
		link, _ := run(t, options, "")
		o := signIn(t, link)
		o.post("key-saved", "ending", options.Vault.Nsec())
		o.post("instructions")
		certificate, _ := pem.Decode(node.Credentials.Cert)
		encode := base64.RawURLEncoding.EncodeToString
		uri := "lndconnect://" + node.GRPCAddress + "?cert=" + encode(certificate.Bytes) + "&macaroon=" + encode(node.Credentials.Macaroon)
		o.sees(o.post("node", "way", "uri", "uri", uri), "the pod cannot start", "selling.listen")
		require.NoError(t, squatter.Close())
		o.sees(o.post("node", "way", "uri", "uri", uri), "mine is running")
		o.sees(o.get("./"), "Balance to spend")
	})

	t.Run("from the command line while the flow waits", func(t *testing.T) {
		_, options := register()
		link, _ := run(t, options, "")
		o := newOwner(t, link)
		require.Equal(t, http.StatusServiceUnavailable, o.get("/readyz").status)
		_, err := setup.Deploy(t.Context(), options.Dir, options.Vault, setup.Deployment{Credentials: node.Credentials})
		require.NoError(t, err)
		podtest.Eventually(t, "the pod to start", func() bool { return o.get("/readyz").status == http.StatusOK })
	})
}
