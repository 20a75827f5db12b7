package trade

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
)

// The race detector makes SQLite too slow for more by default; `make test` also runs 10,000 without it.
var (
	simulatedJobs  = flag.Int("jobs", 150, "jobs in the simulation")
	simulationSeed = flag.Uint64("seed", 1, "seed of the simulation's faults")
)

var errDead = errors.New("the process is dead")

// chaos deals out seeded faults, and remembers when the seller could not act.
type chaos struct {
	mu      sync.Mutex
	random  *rand.Rand
	over    bool
	faults  map[string]int
	outages [][2]time.Time
	running sync.WaitGroup
	// allUp is when the last outage so far ends.
	allUp time.Time
}

// strikes reports whether a fault with odds of one in n happens now.
func (c *chaos) strikes(fault string, n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over || c.random.IntN(n) > 0 {
		return false
	}
	c.faults[fault]++
	return true
}

// outage lasts seconds as a rule, and now and then longer than any deadline.
func (c *chaos) outage(ofSeller bool) {
	c.mu.Lock()
	length := time.Duration(c.random.Int64N(int64(5 * time.Second)))
	if c.random.IntN(12) == 0 {
		length *= 60
	}
	if ofSeller {
		c.outages = append(c.outages, [2]time.Time{time.Now(), time.Now().Add(length)})
	}
	if end := time.Now().Add(length); end.After(c.allUp) {
		c.allUp = end
	}
	c.mu.Unlock()
	time.Sleep(length)
}

func (c *chaos) untilAllUp() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Until(c.allUp)
}

func (c *chaos) sellerDownBetween(from, to time.Time) (down time.Duration) {
	for _, outage := range c.outages {
		down += time.Duration(max(0, min(outage[1].UnixNano(), to.UnixNano())-max(outage[0].UnixNano(), from.UnixNano())))
	}
	return down
}

// afflict kills a pod just before or after commits, and makes its node fail calls and restart.
// From the instant of a kill, the pod can neither write nor reach its node.
func (c *chaos) afflict(p *party, isSeller bool) {
	var dead, nodeDown atomic.Bool
	var restarting sync.Mutex
	kill := func() {
		if dead.Swap(true) {
			return
		}
		c.running.Go(func() {
			restarting.Lock()
			p.loseStagedWrites()
			p.crash()
			restarting.Unlock()
			c.outage(isSeller)
			restarting.Lock()
			defer restarting.Unlock()
			dead.Store(false)
			p.start()
		})
	}
	p.staging = true
	p.afterMove = func(job.Job) {
		if c.strikes("kill after a commit", 700) {
			kill()
		}
	}
	p.restart()
	p.beforeCommit.Store(new(func(records []ledger.Record) error {
		if len(records) > 0 && c.strikes("kill before a commit", 700) {
			kill()
		}
		if dead.Load() {
			return errDead
		}
		return nil
	}))
	p.node.SetReplayTime(time.Second)
	p.node.SetHook(func(call lightningtest.Call) error {
		sending := call.Method == "Pay" && call.After
		if c.strikes("kill during a call to the node", 1400) { // unlike those at a commit, it can lose a staged move
			kill()
		}
		if (c.strikes("node restart", 1000) || sending && c.strikes("node restart as it sends", 200)) && !nodeDown.Swap(true) {
			c.running.Go(func() {
				p.node.Stop()
				c.outage(isSeller)
				p.node.Start()
				nodeDown.Store(false)
			})
		}
		if dead.Load() || c.strikes("failed node call", 40) {
			return errDead
		}
		return nil
	})
}

func (c *chaos) unreliable(transport http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if c.strikes("lost request", 25) {
			return nil, errCut
		}
		response, err := transport.RoundTrip(request)
		if c.strikes("lost reply", 25) {
			return nil, errCut
		}
		return response, err
	})
}

// insist repeats an order under one key until it has ended, as a caller of a pod that keeps crashing would.
func (c *customer) insist(key, input string) job.Job {
	for ; ; time.Sleep(time.Second) {
		running := c.buyer.Load()
		j, err := running.Buy(c.t.Context(), c.order(key, input))
		if err == nil {
			j, err = running.Wait(c.t.Context(), j.ID, time.Hour)
		}
		if err == nil && j.State.IsFinal() {
			return j
		}
	}
}

func TestSimulation(t *testing.T) {
	inWorld(t, func(w *world) {
		faults := &chaos{random: rand.New(rand.NewPCG(*simulationSeed, 0)), faults: map[string]int{}}
		w.lightning.SetDelay(50 * time.Millisecond)
		customers := []*customer{w.customer(), w.customer(holdingPreimage)}
		faults.afflict(w.shop.party, true)
		for _, c := range customers {
			c.transport = faults.unreliable(w.shop)
			faults.afflict(c.party, false)
		}

		inputs := make([]string, *simulatedJobs)
		kinds := strings.Fields("fail fail hang slow slow" + strings.Repeat(" plain", 15))
		for i := range inputs {
			inputs[i] = fmt.Sprint(kinds[faults.random.IntN(len(kinds))], " ", i)
		}
		var next atomic.Int64
		var buying sync.WaitGroup
		for range 16 {
			buying.Go(func() {
				for i := next.Add(1) - 1; i < int64(len(inputs)); i = next.Add(1) - 1 {
					pause := time.Second
					if customers[i%2].insist(inputs[i], inputs[i]).PaymentHash.IsZero() {
						pause = max(time.Minute, faults.untilAllUp()) // or one outage would use up the orders
					}
					time.Sleep(pause)
				}
			})
		}
		buying.Wait()
		faults.mu.Lock()
		faults.over = true
		faults.mu.Unlock()
		faults.running.Wait()
		time.Sleep(10 * time.Minute)

		outcomes := requireInvariants(w, customers, inputs, faults)
		w.Logf("faults: %v\noutcomes: %v", faults.faults, outcomes)
		require.Greater(w, outcomes["delivered "], len(inputs)/2, "the faults must leave something to check")
	})
}

func requireInvariants(w *world, customers []*customer, inputs []string, faults *chaos) (outcomes map[string]int) {
	inputOf := map[any]string{}
	for _, input := range inputs {
		inputOf[job.Payload{Body: []byte(input)}.Hash()] = input
	}
	earned := map[string]bool{}
	for _, sale := range w.shop.jobs() {
		require.LessOrEqual(w, w.shop.runs[sale.ID], 1, "an agent ran twice")
		if sale.State == job.Earned {
			earned[sale.ID] = true
		}
		// Retries of failed calls, and a node replaying after its restart, take a few seconds more.
		late := sale.UpdatedAt.Sub(sale.Deadline) - faults.sellerDownBetween(sale.Deadline, sale.UpdatedAt)
		require.Less(w, late, 15*time.Second, "job %s outlived its deadline: %s", sale.ID, sale.Reason)
	}
	w.shop.requireBooksRight()

	outcomes = map[string]int{}
	for _, c := range customers {
		c.requireBooksRight()
		for _, purchase := range c.jobs() {
			input, ordered := inputOf[purchase.InputHash]
			require.True(w, ordered, "one order became two purchases")
			delete(inputOf, purchase.InputHash)
			outcomes[string(purchase.State)+" "+string(purchase.Cause)]++
			require.Equal(w, earned[purchase.ID], purchase.State.Status() == job.StatusSettled, "the ledgers disagree on job %s", purchase.ID)
			if earned[purchase.ID] {
				require.Equal(w, strings.ToUpper(input), c.result(purchase))
				require.NotRegexp(w, "^(fail|hang)", input)
				delete(earned, purchase.ID)
			}
		}
	}
	require.Empty(w, inputOf, "an order was lost")
	require.Empty(w, earned, "the seller earned what nobody bought")
	return outcomes
}
