package policy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
)

const (
	// A payment is dated when the gate first looks after it has settled, so
	// it leaves a window up to minPause late, and never early.
	minPause = 250 * time.Millisecond
	maxPause = time.Minute // timers stand still while a laptop sleeps

	webhookTimeout = 10 * time.Second
	webhookTries   = 6
)

// Notice is the body of a webhook call. It grants nothing: the answer takes the owner's passphrase.
type Notice struct {
	Event    string    `json:"event"` // asking, delayed, frozen or tier_proposed
	Text     string    `json:"text"`  // holds no words of an agent's or a provider's
	Approval *Approval `json:"approval,omitempty"`
}

// Run dates payments, springs the dead man's switch and tells the owner what
// needs attention, until ctx ends. The limits hold without it.
func (g *Gate) Run(ctx context.Context) {
	queue := make(chan func(), 2*maxWaiting)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer close(queue)
	sender.Go(func() {
		for send := range queue {
			send()
		}
	})
	var told map[string]Notice
	for ctx.Err() == nil {
		seen, err := g.look(ctx)
		if err != nil && ctx.Err() == nil {
			g.log.Error("the gate cannot reach the ledger", "error", err)
		} else if err == nil {
			for key, notice := range seen.notices {
				if _, old := told[key]; !old {
					g.log.Info(notice.Text)
					select {
					case queue <- func() { g.callWebhook(ctx, seen.webhook, notice) }:
					default: // the log has it
					}
				}
			}
			told = seen.notices
		}
		bell.Sleep(ctx, minPause)
		g.wake.Wait(ctx, seen.pause)
	}
}

type outlook struct {
	notices map[string]Notice // by what each is about
	webhook string
	pause   time.Duration
}

// look writes only if there is something to write down.
func (g *Gate) look(ctx context.Context) (outlook, error) {
	seen := outlook{notices: map[string]Notice{}, pause: maxPause}
	var behind bool
	err := g.view(ctx, func(m *moment) error {
		behind = m.paid != m.Marked || m.heartbeatMissed()
		seen.webhook = m.rules.Webhook
		if left, armed := m.untilHeartbeat(); armed {
			seen.pause = min(left, maxPause)
		}
		if m.Frozen != nil {
			seen.notices[m.Frozen.At.String()] = Notice{Event: "frozen", Text: fmt.Sprintf("The pod was frozen by the %s.", m.Frozen.By)}
		}
		if proposal := m.autonomy().Proposal; proposal != nil {
			seen.notices[proposal.Tier.Name] = Notice{Event: "tier_proposed",
				Text: fmt.Sprintf("%s To grant it: souk-pod policy tier %d", proposal.Summary, proposal.Tier.Level)}
		}
		waiting, err := approvals(m.tx)
		for _, approval := range waiting {
			seen.notices[approval.JobID] = approval.notice()
		}
		return err
	})
	if err == nil && behind {
		err = g.update(ctx, func(*moment) error { return nil })
	}
	return seen, err
}

func (a Approval) notice() Notice {
	text := fmt.Sprintf("A purchase for %s needs approval within ten minutes: souk-pod approvals approve %s", a.Price, a.JobID)
	if a.State == job.Delayed {
		text = fmt.Sprintf("A purchase for %s runs in a minute. To stop it: souk-pod approvals reject %s", a.Price, a.JobID)
	}
	return Notice{Event: string(a.State), Text: text, Approval: &a}
}

func (g *Gate) callWebhook(ctx context.Context, url string, notice Notice) {
	if url == "" {
		return
	}
	body, _ := json.Marshal(notice)
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, post(ctx, url, body) }, backoff.WithMaxTries(webhookTries))
	if err != nil && ctx.Err() == nil {
		g.log.Warn("the webhook did not take a notice", "error", err)
	}
}

// post goes round http.Client, which would follow redirects and put the URL in its errors.
func post(ctx context.Context, url string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
