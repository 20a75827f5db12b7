//go:build interop

package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/browsertest"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/livemarket/livetest"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/protocol"
)

// await waits for the page to bring something up by itself.
func await(t *testing.T, b *browsertest.Browser, selector, text string) {
	t.Helper()
	podtest.Eventually(t, fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(strings.Join(b.Texts(selector), " "), text) })
}

// press waits out the second for which a button that has just appeared is disabled.
func press(b *browsertest.Browser, selector string) { b.Follow(selector + ":enabled") }

func fill(b *browsertest.Browser, fields ...string) {
	for i := 0; i < len(fields); i += 2 {
		b.Type("[name="+fields[i]+"]", fields[i+1])
	}
}

// FR-6.1.4, FR-6.2.1, FR-6.2.2
func TestInteropFromAnEmptyFolderToASale(t *testing.T) {
	ctx := t.Context()
	market := livetest.Start(t, livemarket.Options{})
	agent := httptest.NewServer(http.HandlerFunc(podtest.Upper))
	defer agent.Close()
	other := livetest.NewPod(t, market, "buyer",
		config.Service{ID: "upper", Tags: []string{"text"}, Price: protocol.Amount{Msat: 900 * protocol.Sat}, URL: agent.URL})
	require.NoError(t, other.Register(ctx))
	require.NoError(t, market.StartRelays(ctx, other.Vault.PubKey()))
	require.NoError(t, other.Start(ctx))

	mine := livetest.NewPod(t, market, "seller")
	running, err := market.Group.Start(mine.Name, exec.Command(mine.Run[0], append(mine.Run[1:], "--api-listen", mine.Config.APIListen)...))
	require.NoError(t, err)
	var link string
	podtest.Eventually(t, "the link", func() bool {
		link = regexp.MustCompile(`http://\S+/claim/\w+`).FindString(mine.Log())
		return link != "" || !running.Running()
	})
	b := browsertest.Start(t)
	b.Open("http://" + mine.Config.APIListen)
	b.Inspect("first-0-unclaimed")

	b.Open(link)
	b.Inspect("first-1-profile")
	fill(b, "name", "Parrot", "id", "parrot", "price", "50", "tags", "text", "agent", `sh -c 'cat; echo " $SOUK_INSTRUCTIONS"'`,
		"relays", market.Relays[0].URL, "listen", mine.Config.Selling.Listen)
	b.Click("[name=private]")
	b.Follow("#another")
	require.Len(t, b.Texts(".service"), 2)
	b.Follow("#continue")
	b.Inspect("first-2-passphrase")
	fill(b, "passphrase", livemarket.Passphrase, "again", livemarket.Passphrase)
	b.Follow("#continue")
	b.Inspect("first-3-key")
	nsec := b.Text("#nsec")
	fill(b, "ending", nsec[len(nsec)-6:])
	b.Follow("#continue")
	b.Inspect("first-4-instructions")
	fill(b, "instructions", "Squawk!")
	b.Follow("#continue")
	b.Inspect("first-5-node")
	b.Follow("#recipe")
	b.Inspect("first-6-recipe")
	b.Follow("#back")

	upload := func(macaroon string) int {
		b.Type("#uploads [name=address]", mine.Node.GRPCAddress)
		browsertest.Run(b, chromedp.SetUploadFiles(chromedp.CSS("#uploads [name=cert]"), []string{mine.Node.CertPath}))
		browsertest.Run(b, chromedp.SetUploadFiles(chromedp.CSS("#uploads [name=macaroon]"), []string{macaroon}))
		return b.Follow("#uploads button")
	}
	b.Click("#uploads summary")
	require.Equal(t, http.StatusUnprocessableEntity, upload(other.Node.MacaroonPath), "another node's macaroon")
	b.Inspect("first-7-refused")
	require.Equal(t, http.StatusOK, upload(mine.Node.MacaroonPath))
	await(t, b, ".component .badge", "Ready, with a warning Ready Ready Ready") // its address is private
	b.Inspect("first-8-deployed")
	b.Follow("#finish")

	require.NoError(t, mine.Open())
	sale, err := other.Agent.Buy(ctx, client.Order{Address: mine.Address("parrot"), Input: client.Text("hello"), WaitSeconds: new(120)})
	require.NoError(t, err)
	require.Equal(t, "hello Squawk!\n", string(sale.Output()), sale.Reason)
	await(t, b, "#earned", "50")

	b.Follow("nav [href=approvals]")
	dear := client.Order{Address: other.Address("upper"), Input: client.Text("dear")}
	purchase, err := mine.Agent.Buy(ctx, dear)
	require.NoError(t, err)
	require.True(t, purchase.State.IsWaiting(), purchase.State)
	press(b, ".approve")
	require.Equal(t, "The purchase is approved.", b.Text("#notice"))
	purchase, err = mine.Agent.Job(ctx, purchase.ID, 2*time.Minute)
	require.NoError(t, err)
	require.Equal(t, "DEAR", string(purchase.Output()))

	b.Follow(".brand")
	press(b, "#freeze")
	require.Contains(t, b.Text("#frozen"), "The pod is frozen")
	purchase, err = mine.Agent.Buy(ctx, dear)
	require.NoError(t, err)
	require.Equal(t, job.Refused, purchase.State)
	require.True(t, running.Running(), "it is still the process that started in an empty folder")
	require.NotContains(t, mine.Log(), nsec)

	running.Kill()
	await(t, b, "#offline:not([hidden])", "does not answer")
}

func TestInteropAnAgentsPageLearnsNothing(t *testing.T) {
	p := podtest.NewMarket(t, 1).Pod("mine")
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><pre>%v</pre><form method="post" action=%q><button>Go</button></form>`, r.Header, r.FormValue("to"))
	}))
	defer neighbour.Close()
	b := browsertest.Start(t)
	b.Open(p.URL)
	fill(b, "passphrase", podtest.Passphrase)
	b.Follow("button")
	home := browsertest.Eval[string](b, "location.href")

	browsertest.Eval[string](b, fmt.Sprintf(`document.querySelector(".brand").href = %q`, neighbour.URL+"/owner/"))
	b.Follow(".brand")
	require.NotRegexp(t, "Cookie|Referer", b.Text("pre"))
	require.Equal(t, "0", browsertest.Eval[string](b, "document.cookie + localStorage.length"))

	// Even a page that knew the path could not act.
	b.Open(neighbour.URL + "/?to=" + home + "freeze")
	require.Equal(t, http.StatusForbidden, b.Follow("button"))
}
