package policy_test

import (
	"crypto/rand"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "20") // the command line overrides it
	m.Run()
}

// naive keeps every payment, knows the true time, and adds everything up afresh.
type naive struct {
	now                                 time.Duration
	perJob, perDay, perWindow, lifetime protocol.Msat
	window                              time.Duration
	denied                              string
	frozen                              bool
	paid                                []payment
	inFlight                            []*job.Job
}

type payment struct {
	at   time.Duration
	cost protocol.Msat
}

func (n *naive) within(span time.Duration) (total protocol.Msat) {
	for _, payment := range n.paid {
		if n.now-payment.at < span {
			total += payment.cost
		}
	}
	for _, j := range n.inFlight {
		total += j.Amount + j.FeeLimit
	}
	return total
}

const forever = 1 << 62

func (n *naive) room() protocol.Msat {
	return min(n.perJob, n.perDay-n.within(24*time.Hour), n.perWindow-n.within(n.window), n.lifetime-n.within(forever))
}

func (n *naive) allows(j *job.Job) bool {
	return !n.frozen && j.Counterparty != n.denied && j.Amount+j.FeeLimit <= n.room()
}

func TestLimitsMatchANaiveModel(t *testing.T) {
	spans := rapid.SampledFrom([]time.Duration{1, time.Minute, time.Hour - 1, time.Hour, 23 * time.Hour, 24*time.Hour - 1, 24 * time.Hour, 48 * time.Hour})
	rapid.Check(t, func(r *rapid.T) {
		p, model := openPod(r, t.TempDir()), &naive{}
		defer func() { p.ledger.Close() }()
		var cleared []*job.Job
		msat := func(r *rapid.T, most protocol.Msat) protocol.Msat {
			return protocol.Msat(rapid.Int64Range(0, max(0, int64(most))).Draw(r, "msat"))
		}
		take := func(r *rapid.T, jobs *[]*job.Job) *job.Job {
			i := rapid.IntRange(0, len(*jobs)-1).Draw(r, "job")
			j := (*jobs)[i]
			*jobs = slices.Delete(*jobs, i, i+1)
			return j
		}
		setRules := func(r *rapid.T) {
			model.perJob, model.perWindow, model.perDay, model.lifetime = 100-msat(r, 50), 200-msat(r, 150), 300-msat(r, 200), 900-msat(r, 700)
			model.window = rapid.SampledFrom([]time.Duration{time.Hour, 48 * time.Hour}).Draw(r, "window")
			model.denied = rapid.SampledFrom([]string{"", bob}).Draw(r, "denied")
			p.change(func(set *rules.Rules) {
				set.Limits = rules.Limits{
					PerJob: *amount(model.perJob), PerDay: *amount(model.perDay), Lifetime: amount(model.lifetime),
					PerWindow: amount(model.perWindow), Window: &tomlfile.Duration{Duration: model.window},
					DenyProviders: slices.DeleteFunc([]string{model.denied}, func(key string) bool { return key == "" }),
				}
			})
		}
		ask := func(r *rapid.T) {
			// Most of the purchases that matter lie at the edge of what is left.
			cost := max(0, rapid.SampledFrom([]protocol.Msat{model.room(), model.room() + 1, model.room() / 2, msat(r, 110)}).Draw(r, "cost"))
			intent := intentFor(cost)
			intent.FeeLimit = msat(r, cost)
			intent.Price -= intent.FeeLimit
			intent.Provider = rapid.SampledFrom([]string{alice, alice, bob}).Draw(r, "provider")
			j := p.ask(intent)
			require.Equal(r, model.allows(&j), j.State != job.Refused, j.Reason)
			if j.State.IsWaiting() {
				require.NoError(r, p.Approve(ctx, j.ID))
			}
			if j = p.job(j.ID); j.State == job.Cleared {
				cleared = append(cleared, &j)
			}
		}
		reserve := func(r *rapid.T) {
			if len(cleared) > 0 {
				j := take(r, &cleared)
				require.Equal(r, model.allows(j), p.reserve(j), j.Reason)
				if j.State == job.Paying {
					model.inFlight = append(model.inFlight, j)
				}
			}
		}
		settle := func(r *rapid.T) {
			if len(model.inFlight) > 0 {
				j := take(r, &model.inFlight)
				j.Fee = msat(r, j.FeeLimit)
				p.move(j, job.PaymentSettled)
				p.look()
				model.paid = append(model.paid, payment{model.now, j.Amount + j.Fee})
			}
		}
		setRules(r)
		r.Repeat(map[string]func(*rapid.T){
			"ask": ask, "reserve": reserve, "settle": settle, "set rules": setRules,
			"buy": func(r *rapid.T) { ask(r); reserve(r); settle(r) },
			"pay": func(r *rapid.T) { ask(r); reserve(r) },
			"fail": func(r *rapid.T) {
				if len(model.inFlight) > 0 {
					p.move(take(r, &model.inFlight), job.Failed)
				}
			},
			"wait": func(r *rapid.T) {
				span := spans.Draw(r, "span")
				p.pass(span)
				model.now += span
			},
			"set the date": func(r *rapid.T) { p.jump(time.Duration(rapid.IntRange(-400, 400).Draw(r, "days")) * 24 * time.Hour) },
			"freeze or thaw": func(r *rapid.T) {
				if model.frozen = rapid.IntRange(0, 3).Draw(r, "freeze") == 3; model.frozen {
					require.NoError(r, p.Freeze(ctx, rules.ByOwner, ""))
				} else {
					require.NoError(r, p.Unfreeze(ctx))
				}
			},
			"restart": func(r *rapid.T) {
				p.restart()
				if rapid.Bool().Draw(r, "reboot") {
					off := spans.Draw(r, "off")
					p.boot, p.uptime, p.date = rand.Text(), 0, p.date.Add(off)
					model.now += off
					p.look()
				}
			},
			"": func(r *rapid.T) {
				var used []protocol.Msat
				for _, limit := range p.budget().Caps {
					used = append(used, limit.Used)
				}
				require.Equal(r, []protocol.Msat{model.within(24 * time.Hour), model.within(model.window), model.within(forever)}, used)
			},
		})
	})
}
