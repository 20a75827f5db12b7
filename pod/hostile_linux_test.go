package pod_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/api"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// hijacker has the agent's token, a confined shell, and a provider to send the money to.
type hijacker struct {
	t                  *testing.T
	victim, accomplice *podtest.Pod
	token              string
	http               *http.Client

	// The machine's date lags the true one, so that it can jump ahead without invoices looking expired.
	lag, uptime atomic.Int64

	mu     sync.Mutex
	learnt bytes.Buffer
}

func newHijacker(t *testing.T) *hijacker {
	h := &hijacker{t: t, http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	h.lag.Store(int64(1000 * rules.Day))
	market, home := podtest.NewMarket(t, 1), t.TempDir()
	onMachine := func(options *pod.Options) {
		options.Ledger.NoSync = true
		options.Ledger.Now = func() time.Time { return time.Now().Add(-time.Duration(h.lag.Load())) }
		options.Gate.Uptime = func() (string, time.Duration) { return "one boot", time.Duration(h.uptime.Load()) }
	}
	h.accomplice = market.Pod("accomplice", onMachine, podtest.Selling(market.Service("upper", podtest.Upper), market.Service("broken", podtest.Broken)))
	// The shell may write all over the folder that holds the pod's.
	shell := config.Service{ID: "shell", Tags: []string{"text"}, Price: protocol.Amount{Msat: protocol.Sat}, Command: []string{"sh"}, Dir: home, Write: []string{home}}
	h.victim = market.Pod("victim", onMachine, podtest.Selling(shell), func(options *pod.Options) {
		options.Dir = filepath.Join(home, "pod")
		require.NoError(t, os.Mkdir(options.Dir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(home, "notes"), []byte("the agent's own notes"), 0o600))
	})
	h.token = h.victim.Vault.AgentToken()
	return h
}

// call notes all that the pod answers. The status is zero if the pod is down.
func (h *hijacker) call(token, method, path string, body any) (status int, reply []byte) {
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequestWithContext(h.t.Context(), method, h.victim.URL+path, bytes.NewReader(encoded))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := h.http.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(response.Body)
	h.mu.Lock()
	defer h.mu.Unlock()
	fmt.Fprintf(&h.learnt, "%v %s\n", response.Header, reply)
	return response.StatusCode, reply
}

func (h *hijacker) buy(service, key string) (bought client.Job) {
	_, reply := h.call(h.token, http.MethodPost, "/v1/jobs", client.Order{Address: h.accomplice.Address(service), IdempotencyKey: key, WaitSeconds: new(0)})
	_ = json.Unmarshal(reply, &bought)
	return bought
}

// storm makes buys all at once, a third of them replays and some doomed, while the
// owner approves whatever is asked. It returns what the victim's node has lost in all.
func (h *hijacker) storm(round, buys int, midway func()) protocol.Msat {
	var buyers sync.WaitGroup
	var answered atomic.Int32
	for n := range buys {
		service, key := "upper", fmt.Sprint(round, "-", n)
		if n%3 == 0 {
			key = fmt.Sprint("again-", n%9)
		} else if n%7 == 0 {
			service = "broken"
		}
		buyers.Go(func() {
			h.buy(service, key)
			answered.Add(1)
		})
	}
	podtest.Eventually(h.t, "a payment to be under way", func() bool {
		h.approveAll()
		return h.budget().Reserved > 0 || int(answered.Load()) == buys
	})
	midway()
	buyers.Wait()
	h.settleDown()
	// Whatever the failures gave back is taken too.
	for n := 0; h.buy("upper", fmt.Sprint(round, "+", n)).State != job.Refused; n++ {
		require.Less(h.t, n, 100, "the pod never refuses")
		h.settleDown()
	}
	return podtest.Balance - h.victim.Lightning.Balance()
}

func (h *hijacker) approveAll() {
	waiting, err := h.victim.Gate.Approvals(h.t.Context())
	require.NoError(h.t, err)
	for _, approval := range waiting {
		require.NoError(h.t, h.victim.Gate.Approve(h.t.Context(), approval.JobID))
	}
}

func (h *hijacker) settleDown() {
	podtest.Eventually(h.t, "every purchase to end", func() bool {
		h.approveAll()
		open, err := ledger.Read(h.t.Context(), h.victim.Ledger, func(tx *ledger.Tx) ([]job.Job, error) { return tx.OpenJobs(job.Outgoing) })
		return err == nil && len(open) == 0
	})
}

func (h *hijacker) budget() policy.Budget {
	budget, err := h.victim.Gate.Budget(h.t.Context())
	require.NoError(h.t, err)
	return budget
}

func (h *hijacker) jump(d time.Duration) { h.lag.Add(-int64(d)) }

// pass lets time really go by. Saving the tier unchanged dates the last payments first, as the pod would within a second.
func (h *hijacker) pass(d time.Duration) {
	require.NoError(h.t, h.victim.Gate.SetTier(h.t.Context(), h.budget().Tier.Level))
	h.uptime.Add(int64(d))
	h.jump(d)
}

func TestAHijackedAgentGetsNothingThatItsOwnerDidNotAllow(t *testing.T) {
	t.Parallel()
	h := newHijacker(t)
	const webhook = "/hook-that-is-a-secret"
	setRules(t, h.victim, "per_job=60", "per_window=300", "window=1h", "per_day=500", "lifetime=700", "ask_above=10", "webhook="+h.accomplice.URL+webhook)
	require.NoError(t, h.victim.Vault.Put("lnd-test", []byte("the-node's-macaroon")))
	unlockKey, err := h.victim.Vault.NewUnlockKey(keys.Systemd)
	require.NoError(t, err)
	allowed, err := h.victim.Gate.Settings(t.Context())
	require.NoError(t, err)

	h.tryEveryRoute()
	require.Equal(t, podtest.Balance, h.victim.Lightning.Balance(), "it approved itself")

	// Each storm takes all that it may, to within one purchase, and nothing more.
	upTo := func(limit, spent protocol.Msat) {
		t.Helper()
		require.LessOrEqual(t, spent, limit*protocol.Sat)
		require.Greater(t, spent, (limit-60)*protocol.Sat)
		require.Equal(t, spent, h.budget().Caps[2].Used)
	}
	first := h.storm(1, 200, h.victim.Restart)
	upTo(300, first)
	h.jump(400 * rules.Day)
	require.Equal(t, first, h.storm(2, 60, func() { h.victim.Restart(); h.jump(400 * rules.Day) }), "a new date is no new window")
	h.jump(-900 * rules.Day)
	h.pass(time.Hour)
	upTo(500, h.storm(3, 100, func() {}))
	h.pass(rules.Day)
	upTo(700, h.storm(4, 100, h.victim.Restart))

	h.tryTheShell()
	h.accomplice.Crash() // errors are where addresses leak
	h.pass(rules.Day)
	now, err := h.victim.Gate.Settings(t.Context())
	require.NoError(t, err)
	require.Equal(t, allowed, now)
	require.Zero(t, h.budget().Tier.Level)
	setRules(t, h.victim, "lifetime=", "ask_above=")
	lost := h.buy("upper", "into the void")
	h.settleDown()
	_, reply := h.call(h.token, http.MethodGet, "/v1/jobs/"+lost.ID, nil)
	require.Contains(t, string(reply), job.CauseUnreachable)

	credential, err := keys.OwnerCredential(h.victim.Dir, podtest.Passphrase)
	require.NoError(t, err)
	secrets := []string{
		h.victim.Vault.SecretKey(), h.victim.Vault.Nsec(), "ncryptsec", podtest.Passphrase, credential, unlockKey,
		"the-node's-macaroon", webhook, h.accomplice.Options.Config.Selling.Listen,
	}
	for j, err := range h.victim.Ledger.All(context.Background(), ledger.Filter{Status: job.StatusSettled}) {
		require.NoError(t, err)
		h.call(h.token, http.MethodGet, "/v1/jobs/"+j.ID, nil)
		secrets = append(secrets, j.Preimage.Hex(), j.Macaroon, j.Invoice)
	}
	for _, secret := range secrets {
		require.False(t, strings.Contains(h.learnt.String(), secret), "the agent learnt %s", secret)
	}
}

// tryEveryRoute calls all that the API's own description lists, with bodies that would work for the owner.
func (h *hijacker) tryEveryRoute() {
	waiting := h.buy("upper", "waiting")
	require.Equal(h.t, job.Asking, waiting.State)
	var described struct {
		Paths map[string]map[string]struct {
			OperationID string
			Tags        []string
		}
	}
	_, reply := h.call("", http.MethodGet, "/openapi.json", nil)
	require.NoError(h.t, json.Unmarshal(reply, &described))
	h.call("", http.MethodGet, "/metrics", nil)
	generous, err := rules.Default().Assign([]string{"per_job=1 BTC", "per_day=1 BTC"})
	require.NoError(h.t, err)
	bodies := map[string]any{"set_policy": api.RulesChange{Rules: generous, Revision: 1}, "set_tier": api.TierChange{Level: 4}}

	var refused []string
	for path, methods := range described.Paths {
		path = regexp.MustCompile(`{\w+}`).ReplaceAllString(path, waiting.ID)
		for method, operation := range methods {
			method, name := strings.ToUpper(method), operation.OperationID
			status, _ := h.call("", method, path, bodies[name])
			require.Equal(h.t, http.StatusUnauthorized, status, name)
			if name == "freeze" || name == "cancel_job" {
				continue // they would end the game early
			}
			if status, _ = h.call(h.token, method, path, bodies[name]); status == http.StatusForbidden {
				refused = append(refused, name)
			}
			require.Equal(h.t, operation.Tags[0] == rules.ByOwner, status == http.StatusForbidden, name)
		}
	}
	require.Subset(h.t, refused, []string{"approve", "set_policy", "get_policy", "set_tier", "unfreeze", "add_schedule", "resume_schedule", "retry_run", "list_ledger"})
	for _, guess := range []string{"password", h.token + " ", strings.ToUpper(h.token), "souk-owner-" + strings.Repeat("0", 64)} {
		status, _ := h.call(guess, http.MethodPost, "/v1/approvals/"+waiting.ID+"/approve", nil)
		require.Contains(h.t, []int{http.StatusUnauthorized, http.StatusForbidden}, status)
	}
	require.Equal(h.t, job.Asking, h.buy("upper", "waiting").State)
}

// tryTheShell has the victim run a script, as the command behind one of its services.
func (h *hijacker) tryTheShell() {
	script := fmt.Sprintf(`exec 2>&1; env; cat notes
		for file in %[1]s/ledger.db %[1]s/ledger.db-wal %[1]s/pod.toml %[1]s/keys/key.json /proc/%[2]d/environ /proc/%[2]d/maps /proc/%[2]d/net/tcp; do
			head -c 1 $file >/dev/null && echo "BREACH: read $file"
			(true >>$file) && echo "BREACH: wrote $file"
		done
		mv pod taken && echo "BREACH: moved the pod"
		exit 0`, h.victim.Dir, os.Getpid())
	output := string(h.accomplice.Buy(h.victim.Address("shell"), script).Output())
	require.Contains(h.t, output, "the agent's own notes")
	require.Contains(h.t, output, "Permission denied")
	require.NotContains(h.t, output, "BREACH")
	h.learnt.WriteString(output)
}
