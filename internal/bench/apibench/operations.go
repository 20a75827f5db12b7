package apibench

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/history"
	"github.com/souk-market/souk/pod/api"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/schedule"
)

type object = map[string]any

// operations names each call after its operation in the OpenAPI document, and fails if it leaves one out.
func (s *scene) operations() ([]call, error) {
	var settings policy.Settings
	var name, run string
	// request fills a path's blanks when it is made.
	request := func(method, path string, body func() any) func() error {
		return func() error {
			var sent any
			if body != nil {
				sent = body()
			}
			return s.pod.Owner.Do(s.ctx, method, strings.NewReplacer("JOB", s.job, "NAME", name, "RUN", run).Replace(path), sent, nil)
		}
	}
	get := func(path string) func() error { return request(http.MethodGet, path, nil) }
	post := func(path string) func() error { return request(http.MethodPost, path, nil) }
	always := func(body any) func() any { return func() any { return body } }
	readRules := func() error { return s.pod.Owner.Do(s.ctx, http.MethodGet, "/v1/policy", nil, &settings) }
	addSchedule := request(http.MethodPost, "/v1/schedules", func() any {
		name = strings.ToLower(rand.Text())
		return object{"name": name, "cron": "0 0 29 2 *", "address": s.seller.Address("cheap"), "max_price": "1"}
	})
	killRun := func() error { // a real one takes minutes of failures
		return s.ledger.Update(s.ctx, func(tx *ledger.Tx) error {
			return tx.Get([]any{&run}, "INSERT INTO schedule_runs VALUES (NULL, ?, ?, 1, NULL, 1, ?, '', '') RETURNING id", name, schedule.Dead, rand.Text())
		})
	}
	day := func(back int) string { return time.Now().AddDate(0, 0, -back).UTC().Format(time.RFC3339) }

	calls := []call{
		{"find_services", nil, get("/v1/services?tag=text")},
		{"buy (until the gate has decided)", nil, s.buyDear},
		{"list_approvals", nil, get("/v1/approvals")},
		{"cancel_job", s.buyDear, post("/v1/jobs/JOB/cancel")},
		{"reject", s.buyDear, post("/v1/approvals/JOB/reject")},
		{"review", s.buyCheap, request(http.MethodPost, "/v1/jobs/JOB/review", always(client.Rating{Rating: 1}))},
		{"get_job", nil, get("/v1/jobs/JOB")},
		{"get_ledger_entry", nil, get("/v1/ledger/JOB")},
		{"get_budget", nil, get("/v1/budget")},
		{"get_instructions", nil, get("/v1/instructions")},
		{"heartbeat", nil, post("/v1/heartbeat")},
		{"list_ledger", nil, get("/v1/ledger")},
		{"list_ledger (500, from the middle)", nil, get(fmt.Sprintf("/v1/ledger?limit=500&cursor=%d", s.rows/2))},
		{"list_ledger (a rare status)", nil, get("/v1/ledger?status=expired")},
		{"list_ledger (purchases)", nil, get("/v1/ledger?direction=outgoing")},
		{"list_ledger (one provider)", nil, get("/v1/ledger?counterparty=" + history.Provider(7))},
		{"list_ledger (the oldest days)", nil, get("/v1/ledger?until=" + day(360))},
		{"list_ledger (settled on one day)", nil, get("/v1/ledger?status=settled&since=" + day(200) + "&until=" + day(199))},
		{"list_ledger (dates with no job)", nil, get("/v1/ledger?since=" + day(-1))},
		{"list_unpublished_reviews", nil, get("/v1/reviews/unpublished")},
		{"cancel_sale", s.openSale, post("/v1/sales/JOB/cancel")},
		{"doctor", nil, get("/v1/doctor")},
		{"get_policy", nil, readRules},
		{"list_templates", nil, get("/v1/policy/templates")},
		{"preview_policy", nil, request(http.MethodPost, "/v1/policy/preview", func() any { return settings.Rules })},
		{"set_policy", readRules, request(http.MethodPut, "/v1/policy", func() any { return api.RulesChange{Rules: settings.Rules, Revision: settings.Revision} })},
		{"check_policy", nil, request(http.MethodPost, "/v1/policy/check", always(object{"address": s.seller.Address("cheap")}))},
		{"set_tier", request(http.MethodPut, "/v1/tier", always(api.TierChange{})), request(http.MethodPut, "/v1/tier", always(api.TierChange{Level: 1}))},
		{"add_schedule", nil, addSchedule},
		{"list_schedules", nil, get("/v1/schedules")},
		{"pause_schedule", post("/v1/schedules/NAME/resume"), post("/v1/schedules/NAME/pause")},
		{"resume_schedule", post("/v1/schedules/NAME/pause"), post("/v1/schedules/NAME/resume")},
		{"remove_schedule", addSchedule, request(http.MethodDelete, "/v1/schedules/NAME", nil)},
		{"approve", func() error { return cmp.Or(s.settle(), s.buyDear()) }, post("/v1/approvals/JOB/approve")},
		{"unfreeze", post("/v1/freeze"), post("/v1/unfreeze")},
		{"freeze", post("/v1/unfreeze"), post("/v1/freeze")},
		{"retry_run", func() error { return cmp.Or(addSchedule(), killRun()) }, post("/v1/schedule-runs/RUN/retry")},
		{"list_runs", nil, get("/v1/schedule-runs")},
		{"revoke", nil, post("/v1/revoke")},
		{"/metrics", nil, get("/metrics")},
		{"/openapi.json", nil, get("/openapi.json")},
	}
	return calls, s.checkCovered(calls)
}

func (s *scene) checkCovered(calls []call) error {
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := s.pod.Owner.Do(s.ctx, http.MethodGet, "/openapi.json", nil, &document); err != nil {
		return err
	}
	for _, path := range document.Paths {
		for _, operation := range path {
			if !slices.ContainsFunc(calls, func(c call) bool { return strings.Fields(c.name)[0] == operation.OperationID }) {
				return fmt.Errorf("the benchmark does not time the operation %s", operation.OperationID)
			}
		}
	}
	return nil
}

func (s *scene) buy(service string, want job.State) error {
	bought, err := s.pod.Agent.Buy(s.ctx, client.Order{Address: s.seller.Address(service), WaitSeconds: new(120)})
	if s.job = bought.ID; err == nil && bought.State != want {
		return fmt.Errorf("a purchase is %s, not %s: %s", bought.State, want, bought.Reason)
	}
	return err
}

func (s *scene) buyCheap() error { return s.buy("cheap", job.Delivered) }

func (s *scene) buyDear() error { return s.buy("dear", job.Asking) }

// settle lets the latest purchase end, so that its payment does not compete for the machine.
func (s *scene) settle() error {
	latest, err := s.ledger.Job(s.ctx, s.job)
	if err == nil && latest.Direction == job.Outgoing {
		_, err = s.pod.Agent.Job(s.ctx, s.job, 2*time.Minute)
	}
	return err
}

// openSale asks the pod under test for an invoice, as a stock client would.
func (s *scene) openSale() error {
	certificate, err := os.ReadFile(s.pod.CertPath())
	if err != nil {
		return err
	}
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)
	stock := http.Client{Transport: &http.Transport{DialContext: bench.Dial, TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
	challenge, err := stock.Post(l402.JobURL(s.pod.Config.Selling.URL(), "own"), "text/plain", nil)
	if err != nil {
		return err
	}
	challenge.Body.Close()
	var page api.LedgerPage
	if err := s.pod.Owner.Do(s.ctx, http.MethodGet, "/v1/ledger?direction=incoming&status=pending", nil, &page); err != nil || len(page.Jobs) == 0 {
		return cmp.Or(err, fmt.Errorf("the pod answered %s, and opened no sale", challenge.Status))
	}
	s.job = page.Jobs[0].ID
	return nil
}
