package seller

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/protocol"
)

// Anyone can ask for an invoice and never pay it, so these bound what that costs.
const (
	maxUnpaidJobs  = 1024
	maxUnpaidBytes = 64 << 20
	// minimumWeight makes the one limit on weight a limit on number as well.
	minimumWeight = maxUnpaidBytes / maxUnpaidJobs
	// turnover is how many unpaid jobs the heavy sources may displace each second.
	turnover = 10
)

var errCrowded = l402.Refusal{Cause: job.CauseBusy, Message: "too many jobs from here are unpaid; pay one, or try again shortly"}

// roster keeps in memory what admission needs to know of the open jobs.
type roster struct {
	mu       sync.Mutex
	jobs     map[string]*entry
	unpaid   map[string]*source
	weight   int            // of all unpaid jobs
	working  map[string]int // jobs that have an agent or wait for one, by listing
	turnover *rate.Limiter
}

type entry struct {
	id, target, source string
	state              job.State
	working            bool
	weight             int
	revealed           chan protocol.Preimage
}

// source is whoever asked for some unpaid jobs, as far as we can tell them apart.
type source struct {
	weight int
	jobs   []*entry // oldest first
}

func newRoster() *roster {
	return &roster{
		jobs: map[string]*entry{}, unpaid: map[string]*source{}, working: map[string]int{},
		turnover: rate.NewLimiter(turnover, turnover),
	}
}

// admit makes room for a job that is about to be saved, and returns the jobs
// to cancel for it. They are the oldest of the heaviest source, so a flood
// displaces only itself.
func (r *roster) admit(j job.Job, from string, size int) (displaced []string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	weight := max(size, minimumWeight)
	if r.weight+weight > maxUnpaidBytes && r.isHeavy(from) && !r.turnover.AllowN(time.Now(), 1) {
		return nil, errCrowded
	}
	for r.weight+weight > maxUnpaidBytes {
		oldest := r.heaviest().jobs[0]
		r.dropUnpaid(oldest)
		displaced = append(displaced, oldest.id)
	}
	r.add(j, from, weight)
	return displaced, nil
}

// adopt adds a job that an earlier run admitted.
func (r *roster) adopt(j job.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setState(r.add(j, j.Counterparty, minimumWeight), j)
}

func (r *roster) add(j job.Job, from string, weight int) *entry {
	added := &entry{id: j.ID, target: j.Target, source: from, weight: weight, revealed: make(chan protocol.Preimage, 1)}
	r.jobs[j.ID] = added
	if r.unpaid[from] == nil {
		r.unpaid[from] = &source{}
	}
	r.unpaid[from].jobs = append(r.unpaid[from].jobs, added)
	r.unpaid[from].weight += weight
	r.weight += weight
	return added
}

func (r *roster) heaviest() (heaviest *source) {
	for _, candidate := range r.unpaid {
		if heaviest == nil || candidate.weight > heaviest.weight {
			heaviest = candidate
		}
	}
	return heaviest
}

// isHeavy takes in the runners-up, or two sources could displace each other without end.
func (r *roster) isHeavy(from string) bool {
	return r.unpaid[from] != nil && 2*r.unpaid[from].weight > r.heaviest().weight
}

func (r *roster) dropUnpaid(e *entry) {
	if e.weight == 0 {
		return
	}
	from := r.unpaid[e.source]
	from.jobs = slices.DeleteFunc(from.jobs, func(other *entry) bool { return other == e })
	if len(from.jobs) == 0 {
		delete(r.unpaid, e.source)
	}
	from.weight -= e.weight
	r.weight -= e.weight
	e.weight = 0
}

// follow keeps up with the ledger.
func (r *roster) follow(j job.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.jobs[j.ID]; e != nil {
		r.setState(e, j)
	}
}

// forget drops a job that could not be saved.
func (r *roster) forget(id string) { r.follow(job.Job{ID: id, State: job.Cancelled}) }

func (r *roster) setState(e *entry, j job.Job) {
	if e.working {
		r.working[e.target]--
	}
	if e.state, e.working = j.State, isWorking(j); e.working {
		r.working[e.target]++
	}
	if j.State != job.Drafted && j.State != job.Invoiced {
		r.dropUnpaid(e)
	}
	if j.State.IsFinal() {
		delete(r.jobs, e.id)
	}
}

// isWorking leaves out a job whose buyer may never show its preimage: such jobs could fill a service for free.
func isWorking(j job.Job) bool {
	return j.State == job.Running || j.State == job.Held && !j.Preimage.IsZero()
}

func (r *roster) load(target string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.working[target]
}

func (r *roster) in(states []job.State) (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, e := range r.jobs {
		if slices.Contains(states, e.state) {
			ids = append(ids, id)
		}
	}
	return ids
}

// revelation carries a buyer-held preimage from the request that brings it to
// the step that waits for it. It is nil once the job has ended.
func (r *roster) revelation(id string) chan protocol.Preimage {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.jobs[id]; e != nil {
		return e.revealed
	}
	return nil
}
