package schedule_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/schedule"
	"github.com/souk-market/souk/protocol"
)

var (
	delivered   = []job.Event{job.Allowed, job.Reserved, job.PaymentSettled, job.ResultReceived}
	undelivered = []job.Event{job.Allowed, job.Reserved, job.PaymentSettled, job.Failed}
	cancelled   = []job.Event{job.Allowed, job.Reserved, job.Failed}
	refused     = []job.Event{job.Denied}

	often = schedule.Schedule{
		Name: "news", Cron: "*/10 * * * *", TimeZone: "UTC", MaxPrice: protocol.Amount{Msat: 50 * protocol.Sat},
		Address: "31990:" + strings.Repeat("a", 64) + ":news",
	}
)

// pod runs a scheduler over a buyer whose every new job goes the way of fate.
type pod struct {
	*schedule.Scheduler
	t      *testing.T
	ledger *ledger.Ledger
	stop   func()

	mu      sync.Mutex
	fate    []job.Event
	loseAck bool
	jobsAt  []string
}

func withPod(t *testing.T, test func(*pod)) {
	synctest.Test(t, func(t *testing.T) {
		l, err := ledger.Open(filepath.Join(t.TempDir(), ledger.FileName), ledger.Options{NoSync: true})
		require.NoError(t, err)
		defer l.Close()
		p := &pod{t: t, ledger: l, fate: delivered}
		p.start()
		defer func() { p.stop() }()
		_, err = p.Add(t.Context(), often, []byte("today"))
		require.NoError(t, err)
		test(p)
	})
}

func (p *pod) start() {
	p.Scheduler = schedule.New(p.ledger, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(p.t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx, p.buy) })
	p.stop = func() { cancel(); running.Wait() }
}

func (p *pod) buy(ctx context.Context, order schedule.Order) (j job.Job, err error) {
	p.mu.Lock()
	fate, loseAck := p.fate, p.loseAck
	p.mu.Unlock()
	if string(order.Input.Body) != "today" || order.Origin != "schedule:news" || order.MaxPrice != often.MaxPrice.Msat {
		return j, errors.New("not the order that was scheduled")
	}
	err = p.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
		if j, err = tx.Job(order.Key); err == nil {
			return nil
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.jobsAt = append(p.jobsAt, tx.Now().UTC().Format(time.TimeOnly))
		j, err = job.Job{ID: order.Key, Direction: job.Outgoing}, nil
		for _, event := range fate {
			err = errors.Join(err, tx.Move(&j, event))
		}
		return err
	})
	if loseAck {
		return job.Job{}, errors.New("lost")
	}
	return j, err
}

func (p *pod) set(fate []job.Event, loseAck bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fate, p.loseAck = fate, loseAck
}

// after lets time pass, and returns when jobs were made meanwhile.
func (p *pod) after(d time.Duration) (times []string) {
	time.Sleep(d)
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	times, p.jobsAt = p.jobsAt, nil
	return times
}

func (p *pod) runs(state schedule.RunState) []schedule.Run {
	runs, err := p.Runs(p.t.Context(), state)
	require.NoError(p.t, err)
	return runs
}

func TestBuysOnTimeAndCanBePaused(t *testing.T) {
	withPod(t, func(p *pod) {
		require.Equal(t, []string{"00:10:00", "00:20:00"}, p.after(25*time.Minute))
		require.NoError(t, p.Pause(p.t.Context(), "news"))
		require.Empty(t, p.after(20*time.Minute))
		list, err := p.List(p.t.Context())
		require.NoError(t, err)
		require.True(t, list[0].Paused)
		require.Equal(t, schedule.Done, list[0].Last.State)
		require.NoError(t, p.Resume(p.t.Context(), "news"))
		require.Equal(t, []string{"00:50:00"}, p.after(10*time.Minute))
		require.NoError(t, p.Remove(p.t.Context(), "news"))
		require.Empty(t, p.after(10*time.Minute))
		require.ErrorIs(t, p.Pause(p.t.Context(), "news"), ledger.ErrNotFound)
	})
}

func TestDowntimeIsMadeUpWithOneRun(t *testing.T) {
	withPod(t, func(p *pod) {
		p.stop()
		time.Sleep(48*time.Hour + time.Minute)
		p.start()
		require.Equal(t, []string{"00:01:00", "00:10:00"}, p.after(10*time.Minute))
	})
}

func TestFailuresBackOffAndEndAsDeadLetters(t *testing.T) {
	withPod(t, func(p *pod) {
		p.set(cancelled, false)
		require.Equal(t, []string{"00:10:00", "00:10:30", "00:11:30", "00:13:30", "00:17:30"}, p.after(18*time.Minute))
		p.set(refused, false)
		require.Len(t, p.after(10*time.Minute), 1, "the gate is asked once")
		p.set(undelivered, false)
		require.Len(t, p.after(10*time.Minute), 1, "what was paid for is not bought again")
		dead := p.runs(schedule.Dead)
		require.Len(t, dead, 3)

		p.set(delivered, false)
		require.NoError(t, p.Retry(p.t.Context(), dead[2].ID))
		require.Len(t, p.after(time.Minute), 1)
		require.Len(t, p.runs(schedule.Dead), 2)
		require.ErrorIs(t, p.Retry(p.t.Context(), dead[2].ID), schedule.ErrInvalid)

		p.set(cancelled, false)
		require.Len(t, p.after(time.Minute), 1)
		require.NoError(t, p.Pause(p.t.Context(), "news"))
		require.Empty(t, p.after(10*time.Minute))
		require.Len(t, p.runs(schedule.Dropped), 1)
	})
}

func TestNoCrashPaysTwice(t *testing.T) {
	withPod(t, func(p *pod) {
		p.set(delivered, true)
		require.Len(t, p.after(12*time.Minute), 1)
		p.stop()
		p.set(delivered[:2], false)
		p.start()
		require.Empty(t, p.after(5*time.Minute))
		require.Len(t, p.runs(schedule.Done), 1)

		require.Len(t, p.after(5*time.Minute), 1)
		p.stop()
		p.start()
		require.Empty(t, p.after(20*time.Minute), "a payment in flight holds the schedule back")
		require.NoError(t, p.ledger.Update(p.t.Context(), func(tx *ledger.Tx) error {
			open, err := tx.OpenJobs(job.Outgoing)
			return errors.Join(err, tx.Move(&open[0], job.PaymentSettled), tx.Move(&open[0], job.ResultReceived))
		}))
		require.Empty(t, p.after(time.Minute))
		require.Len(t, p.runs(schedule.Done), 2)
	})
}

func TestMistakesAreRefused(t *testing.T) {
	withPod(t, func(p *pod) {
		for want, spoil := range map[string]func(*schedule.Schedule){
			"already":       func(*schedule.Schedule) {},
			"a name":        func(s *schedule.Schedule) { s.Name = "My news" },
			"maximum price": func(s *schedule.Schedule) { s.MaxPrice.Msat = 0 },
			"time zone":     func(s *schedule.Schedule) { s.TimeZone = "Paris" },
			"address":       func(s *schedule.Schedule) { s.Address = "news" },
		} {
			spoilt := often
			spoil(&spoilt)
			_, err := p.Add(p.t.Context(), spoilt, nil)
			require.ErrorIs(t, err, schedule.ErrInvalid)
			require.ErrorContains(t, err, want)
		}
	})
}
