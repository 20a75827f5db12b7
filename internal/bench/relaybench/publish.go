package relaybench

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/corpus"
)

// Some stores fail writes that conflict with others, and take them when they come again.
const maxTries = 20

// publisher sends the start of a set, in order, over several connections.
type publisher struct {
	set      *corpus.Set
	inFlight int           // on each connection
	duration time.Duration // zero for the whole set
	start    time.Time
	next     atomic.Int64
	retries  atomic.Int64
}

type unanswered struct {
	index, tries int
	sent         time.Duration
}

// run times each event from its first sending to its OK.
func (p *publisher) run(all clients) (bench.Timing, error) {
	samples := make([][]time.Duration, len(all))
	var senders errgroup.Group
	p.start = time.Now()
	for i, c := range all {
		senders.Go(func() (err error) {
			if samples[i], err = p.send(c); err != nil {
				p.next.Store(int64(p.set.Count)) // stops the others
			}
			return err
		})
	}
	err := senders.Wait()
	elapsed := time.Since(p.start)
	return bench.Summarize(slices.Concat(samples...), elapsed), err
}

func (p *publisher) send(c *client) (samples []time.Duration, err error) {
	waiting := map[string]unanswered{}
	put := func(event unanswered) {
		event.tries++
		waiting[string(p.set.ID(event.index))] = event
		c.Send([]byte(`["EVENT",`), p.set.Event(event.index), []byte(`]`))
	}
	for {
		now := time.Since(p.start)
		for len(waiting) < p.inFlight && (p.duration == 0 || now < p.duration) {
			index := int(p.next.Add(1)) - 1
			if index >= p.set.Count {
				break
			}
			put(unanswered{index: index, sent: now})
		}
		if len(waiting) == 0 {
			return samples, nil
		}

		message, err := c.Next()
		if err != nil {
			return nil, err
		}
		event, known := waiting[string(message.Key)]
		switch {
		case !known:
			return nil, fmt.Errorf("%w: nothing asked for %s", errWrongAnswer, message)
		case accepted(message):
			delete(waiting, string(message.Key))
			samples = append(samples, time.Since(p.start)-event.sent)
		case bytes.Contains(message.Rest, []byte(`"error:`)) && event.tries < maxTries:
			p.retries.Add(1)
			put(event)
		default:
			return nil, fmt.Errorf("the relay refused an event: %s", message)
		}
	}
}

func (p *publisher) note() string {
	if retries := p.retries.Load(); retries > 0 {
		return fmt.Sprintf("%d writes failed and were sent again", retries)
	}
	return ""
}
