package relaybench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/corpus"
	"github.com/souk-market/souk/internal/bench/wire"
	"github.com/souk-market/souk/protocol"
)

// subscriptionsPerConnection is within the default limits of common relays.
const subscriptionsPerConnection = 100

// deliveryGrace is how long deliveries may stall before the rest count as lost.
const deliveryGrace = 30 * time.Second

func liveFeedback(provider string) []byte {
	return fmt.Appendf(nil, `{"kinds":[%d],"#p":[%q],"limit":0}`, protocol.KindReview, provider)
}

// fanout publishes events that each match one of many subscriptions, and times them until all have arrived.
func (s *session) fanout(ctx context.Context) error {
	set, err := s.unseen(ctx, corpus.Fanout(s.Batch, s.Subscriptions))
	if err != nil {
		return err
	}
	defer set.Close()
	listening := (s.Subscriptions + subscriptionsPerConnection - 1) / subscriptionsPerConnection
	all, err := s.dial(ctx, listening+s.Connections)
	if err != nil {
		return err
	}
	defer all.close()
	listeners, writers := all[:listening], all[listening:]
	for n := range s.Subscriptions {
		if _, err := listeners[n%listening].subscribe([]byte(strconv.Itoa(n)), liveFeedback(set.Key(n).Public)); err != nil {
			return err
		}
	}

	a := &audience{got: make([]corpus.Tally, s.Subscriptions)}
	p := &publisher{set: set, inFlight: eventsInFlight, duration: s.Duration}
	return s.measure("fanout", func() (bench.Timing, string, error) {
		group, failed := errgroup.WithContext(ctx)
		for i, listener := range listeners {
			group.Go(func() error { return a.listen(listener, func(n int) bool { return n%listening == i }) })
		}
		timing, err := p.run(writers)
		a.await(failed, timing.Count)
		timing.Elapsed = time.Since(p.start)
		timing.Rate = float64(timing.Count) / timing.Elapsed.Seconds()

		a.leaving.Store(true)
		listeners.close()
		if err := errors.Join(err, group.Wait()); err != nil {
			return timing, "", err
		}
		return timing, p.note(), a.check(set, timing.Count)
	})
}

// audience counts what each subscription receives. Subscription n has the id n.
type audience struct {
	got       []corpus.Tally
	delivered atomic.Int64
	leaving   atomic.Bool
}

func (a *audience) listen(c *client, owns func(subscription int) bool) error {
	for {
		message, err := c.Next()
		if err != nil {
			if a.leaving.Load() {
				err = nil
			}
			return err
		}
		n, err := strconv.Atoi(string(message.Key))
		if err != nil || string(message.Type) != "EVENT" || n < 0 || n >= len(a.got) || !owns(n) {
			return fmt.Errorf("%w: a subscriber got %s", errWrongAnswer, message)
		}
		if err := c.spotCheck(message.Rest); err != nil {
			return err
		}
		a.got[n].Add(wire.ID(message.Rest))
		a.delivered.Add(1)
	}
}

func (a *audience) await(ctx context.Context, published int) {
	var seen int64
	for progressed := time.Now(); ctx.Err() == nil && time.Since(progressed) < deliveryGrace; time.Sleep(time.Millisecond) {
		if now := a.delivered.Load(); now >= int64(published) {
			return
		} else if now > seen {
			seen, progressed = now, time.Now()
		}
	}
}

func (a *audience) check(set *corpus.Set, published int) error {
	want := make([]corpus.Tally, len(a.got))
	for i := range published {
		want[i%len(want)].Add(set.ID(i))
	}
	for n := range want {
		if a.got[n] != want[n] {
			return fmt.Errorf("%w: of %d events %d arrived, and a subscription got %d, not the %d expected ones",
				errWrongAnswer, published, a.delivered.Load(), a.got[n].Count, want[n].Count)
		}
	}
	return nil
}

// connections times listings while thousands of others stay connected, each with a subscription.
func (s *session) connections(ctx context.Context) error {
	idle, err := dial(ctx, s.target.URL, s.Idle, wire.Idle)
	if err != nil {
		return err
	}
	defer idle.close()
	subscribeAll := func(id string) error {
		_, err := bench.Run(ctx, bench.Load{Workers: s.Connections, Count: len(idle)}, func(_ context.Context, _, n int) error {
			_, err := idle[n].subscribe([]byte(id), liveFeedback(fmt.Sprintf("%064x", n)))
			return err
		})
		return err
	}
	if err := subscribeAll("before"); err != nil {
		return err
	}
	if err := s.read(ctx, "connections", s.market.Listings()); err != nil {
		return err
	}
	if usage, err := bench.UsageOf(s.target.Pid); err == nil {
		s.record(Result{Workload: "connections memory", Bytes: usage.Resident})
	}
	if err := subscribeAll("after"); err != nil {
		return fmt.Errorf("an idle connection was not kept: %w", err)
	}
	return nil
}
