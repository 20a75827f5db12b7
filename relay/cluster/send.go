package cluster

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/souk-market/souk/relay/store"
)

// An entry takes no further op once it has fullEntry bytes, so with the largest event it fits NATS's default 1 MB.
const fullEntry = 256 << 10

// JetStream's refusals that no other server would answer differently.
const accountFull, streamFull jetstream.ErrorCode = 10002, 10077

// Append is how the store writes to the cluster.
func (n *Node) Append(op store.Op, done func(error)) {
	if err := n.refusal(n.opts.WriteTimeout.Duration); err != nil {
		done(err)
		return
	}
	n.outbox.put(write{op, done, time.Now()})
}

// send has one entry in flight, which keeps the node's writes in order. What queues up meanwhile goes into the next.
func (n *Node) send() {
	defer n.outbox.close()
	for count := uint64(1); ; count++ {
		writes := n.gather()
		if writes == nil {
			return
		}
		ops := make([]store.Op, len(writes))
		for i, w := range writes {
			ops[i] = w.op
		}
		entry := n.store.NewEntry(store.Mark(binary.BigEndian.AppendUint64(n.id[:], count)), ops)
		deadline := writes[len(writes)-1].begun.Add(n.opts.WriteTimeout.Duration)
		n.outbox.markSent(sentEntry{entry, writes, deadline})
		// An unconfirmed entry may still have arrived, so its writes are left to the follower or to their deadline.
		switch _, err := n.publish(n.life, deadline, hex.EncodeToString(entry.Mark[:]), entry); {
		case err == nil:
			n.metrics.writes.Observe(time.Since(writes[0].begun).Seconds())
		case errors.Is(err, ErrFull):
			n.outbox.answer(entry.Mark, func(int) error { return ErrFull })
		}
	}
}

// gather waits for writes that are still in time. It returns nil once the node has stopped.
func (n *Node) gather() (writes []write) {
	for size := 0; len(writes) == 0 || size < fullEntry && len(n.outbox.queue) > 0; {
		select {
		case <-n.life.Done():
			for _, w := range writes {
				n.outbox.finish(w, store.ErrClosed)
			}
			return nil
		case w := <-n.outbox.queue:
			if time.Since(w.begun) > n.opts.WriteTimeout.Duration {
				n.outbox.finish(w, ErrUnavailable)
			} else {
				writes, size = append(writes, w), size+w.op.Size()
			}
		}
	}
	return writes
}

// publish repeats an entry until it is acknowledged. The stream keeps one copy for each id.
func (n *Node) publish(ctx context.Context, deadline time.Time, id string, entry *store.Entry) (*jetstream.PubAck, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	data := entry.Encode()
	for {
		attempt, stop := context.WithTimeout(ctx, requestTimeout)
		ack, err := n.js.Publish(attempt, n.logSubject(), data, jetstream.WithMsgID(id), jetstream.WithRetryAttempts(0))
		stop()
		if err == nil {
			n.noteHead(ack.Sequence)
			n.tellHead(ack.Sequence)
			return ack, nil
		}
		if ctx.Err() != nil || !n.sleep(retryPause) {
			n.metrics.complaints.Do(func() { n.log.Warn("a write was not confirmed in time", "error", err) })
			return nil, ErrUnconfirmed
		}
		if refusal, refused := errors.AsType[*jetstream.APIError](err); refused {
			n.metrics.complaints.Do(func() { n.log.Warn("NATS refuses a write", "error", err) })
			if refusal.ErrorCode == accountFull || refusal.ErrorCode == streamFull {
				return nil, ErrFull
			}
		}
	}
}

// Claim appends an empty entry under the token, and lets the stream tell whether it has seen that one.
func (n *Node) Claim(ctx context.Context, token string) (isNew bool, err error) {
	if err := n.refusal(n.opts.WriteTimeout.Duration); err != nil {
		return false, err
	}
	var mark store.Mark
	_, _ = rand.Read(mark[:]) // it never fails
	ack, err := n.publish(ctx, time.Now().Add(n.opts.WriteTimeout.Duration), token, n.store.NewEntry(mark, nil))
	if err != nil {
		return false, ErrUnavailable
	}
	if !ack.Duplicate {
		return true, nil
	}
	_, first, err := n.get(ack.Sequence) // it may be this call's own, whose acknowledgement was lost
	if err != nil {
		return false, ErrUnavailable
	}
	return first == mark, nil
}
