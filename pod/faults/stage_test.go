//go:build faults

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/daemon"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

// stop is a place in a job's life at which it can be made to wait.
type stop struct {
	side  job.Direction
	event job.Event
	// uncommitted puts it before the event is saved, with all that led to the event done.
	uncommitted bool
}

var agentAtWork = stop{side: job.Incoming, event: "agent_at_work"}

// stage holds jobs at their stops. The pods ask it about every move, over HTTP.
type stage struct {
	mu       sync.Mutex
	arrivals map[place]*arrival
	released chan struct{}
}

type place struct {
	jobID string
	side  job.Direction
	event job.Event
}

type arrival struct {
	uncommitted bool
	at          time.Time // set before done is closed
	done        chan struct{}
	once        sync.Once
}

func (a *arrival) happened() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// expect makes a job wait at a stop until the next release.
func (s *stage) expect(jobID string, at stop) *arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arrivals == nil {
		s.arrivals, s.released = map[place]*arrival{}, make(chan struct{})
	}
	a := &arrival{uncommitted: at.uncommitted, done: make(chan struct{})}
	s.arrivals[place{jobID, at.side, at.event}] = a
	return a
}

// release lets every job go on, and forgets the stops.
func (s *stage) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arrivals != nil {
		close(s.released)
	}
	s.arrivals = nil
}

func (s *stage) find(p place) (*arrival, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.arrivals[p], s.released
}

func (s *stage) pass(p place) {
	if a, released := s.find(p); a != nil {
		a.once.Do(func() { a.at = time.Now(); close(a.done) })
		<-released
	}
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := place{r.FormValue("job"), job.Direction(r.FormValue("side")), job.Event(r.FormValue("event"))}
	if r.URL.Path == "/returning" {
		s.pass(p)
	} else if a, _ := s.find(p); a != nil && a.uncommitted {
		w.WriteHeader(http.StatusConflict)
	}
}

// asPod, followed by a folder and the stage's URL, makes this program a pod.
const asPod = "as-pod"

func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != asPod {
		m.Run()
	} else if err := runPod(os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runPod is `souk-pod run` with the ledger's hooks set.
func runPod(dir, stageURL string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	unhooked, err := ledger.Open(filepath.Join(dir, ledger.FileName), ledger.Options{})
	if err != nil {
		return err
	}
	defer unhooked.Close()
	ask := func(path string, records []ledger.Record) error {
		for _, record := range records {
			var moved ledger.Summary
			if json.Unmarshal(record.Detail, &moved) != nil || moved.State == job.New {
				continue
			}
			response, err := http.PostForm(stageURL+path, url.Values{"job": {record.JobID}, "side": {string(moved.Direction)}, "event": {record.Kind}})
			if err != nil {
				return err
			}
			if response.Body.Close(); response.StatusCode != http.StatusOK {
				return errors.New("the stage vetoed the move")
			}
		}
		return nil
	}
	return daemon.Run(ctx, pod.Options{
		Dir: dir, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Ledger: ledger.Options{
			Committing: func(records []ledger.Record) error { return ask("/committing", records) },
			Returning: func(records []ledger.Record) {
				if len(records) > 0 && records[0].Kind == string(job.PaymentSettled) {
					// On a slow machine, a job that waits for the others would get its provider shut out as overdue.
					_ = unhooked.Update(ctx, func(tx *ledger.Tx) error {
						return tx.Exec("UPDATE jobs SET deadline = deadline + 3600000 WHERE job_id = ?", records[0].JobID)
					})
				}
				_ = ask("/returning", records)
			},
		},
	}, daemon.Welcome{})
}
