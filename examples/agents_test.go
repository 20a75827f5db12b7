//go:build interop

package examples

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/livemarket/livetest"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/protocol"
)

const instructions = "Never pay more than 20 sats."

// scriptedModel speaks Anthropic's API. Each of its moves needs something that the tool before it returned.
func scriptedModel(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	conversation := strings.ReplaceAll(string(body), `\`, "")
	seen := func(pattern string) string {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(conversation); found != nil {
			return found[1]
		}
		return ""
	}
	type object = map[string]any
	use := func(tool string, input object) object {
		return object{"type": "tool_use", "id": rand.Text(), "name": tool, "input": input}
	}
	var move object
	switch address, id := seen(`(31990:\w{64}:count)`), seen(`"job_id":"(\w{32})"`); {
	case !strings.Contains(conversation, instructions):
		move = object{"type": "text", "text": "The owner's instructions never reached me."}
	case address == "":
		move = use("find_services", object{"tag": "text"})
	case id == "":
		move = use("buy", object{"address": address, "input": "to be or not to be", "max_price_sats": 20})
	case seen(`"published":(true)`) == "":
		move = use("review", object{"job_id": id, "rating": 1, "comment": "Right."})
	default:
		move = object{"type": "text", "text": "It has " + seen(`"words":(\d+)`) + " words."}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{
		"id": rand.Text(), "type": "message", "role": "assistant", "content": []object{move}, "usage": object{"input_tokens": 1, "output_tokens": 1},
	})
}

func TestInteropLangChainBuysFromTheExampleSeller(t *testing.T) {
	ctx := t.Context()
	market := livetest.Start(t, livemarket.Options{})
	address, err := market.Group.Address()
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(address)
	counter := exec.Command("node", "seller.mjs")
	counter.Env = append(os.Environ(), "PORT="+port)
	running, err := market.Group.Start("counter", counter)
	require.NoError(t, err)
	require.NoError(t, running.Await(ctx, func() error {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			connection.Close()
		}
		return err
	}))

	seller := livetest.NewPod(t, market, "seller",
		config.Service{ID: "count", Tags: []string{"text"}, Price: protocol.Amount{Msat: 10 * protocol.Sat}, URL: "http://" + address})
	buyer := livetest.NewPod(t, market, "buyer")
	buyer.Config.Instructions = instructions
	require.NoError(t, seller.Register(ctx))
	require.NoError(t, buyer.Register(ctx))
	require.NoError(t, market.StartRelays(ctx, buyer.Vault.PubKey()))
	require.NoError(t, seller.Start(ctx))
	require.NoError(t, buyer.Start(ctx))

	model := httptest.NewServer(http.HandlerFunc(scriptedModel))
	defer model.Close()
	agent := exec.CommandContext(ctx, "node", "buyer.mjs", "Count the words.")
	agent.Env = []string{
		"PATH=" + filepath.Dir(buyer.Run[0]) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"SOUK_POD_DIR=" + buyer.Dir(), "ANTHROPIC_BASE_URL=" + model.URL, "ANTHROPIC_API_KEY=scripted",
	}
	output, err := agent.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "It has 6 words.")
	podtest.Eventually(t, "the review to raise the seller's rank", func() bool {
		found, err := buyer.Agent.Find(ctx, client.Search{})
		return err == nil && len(found) == 1 && found[0].Rank > protocol.UnreviewedRank
	})

	nothing, err := buyer.Agent.Buy(ctx, client.Order{Address: seller.Address("count"), Input: client.Text(" ")})
	require.NoError(t, err)
	require.Equal(t, job.StatusCancelled, nothing.Status)
}
