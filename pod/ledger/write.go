package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	maxBatch = 256
	// linger is how long a write waits for others to share its sync, once writes have begun to come together.
	linger = 4 * time.Millisecond
)

type write struct {
	change func(*Tx) error
	tx     *Tx
	err    error
	done   chan struct{}
}

// Update runs change alone and syncs it to disk; if change returns an error,
// nothing it did remains. Once change has started, ctx no longer matters, so
// the caller always learns the outcome. change must not call the Ledger.
func (l *Ledger) Update(ctx context.Context, change func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &write{change: change, done: make(chan struct{})}
	select {
	case l.writes <- w:
		<-w.done
		if l.options.Returning != nil && w.tx != nil {
			l.options.Returning(w.tx.appended)
		}
		return w.err
	case <-l.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serveWrites lets all the writes that are waiting share one sync.
func (l *Ledger) serveWrites(writer *session) {
	defer writer.close()
	for crowded := false; ; {
		select {
		case first := <-l.writes:
			if crowded && !l.options.NoSync {
				time.Sleep(linger)
			}
			batch := l.gather(first)
			crowded = len(batch) > 1
			err := l.commit(writer, batch)
			for _, w := range batch {
				if err != nil {
					w.err = fmt.Errorf("write the ledger: %w", err)
				}
				if w.err == nil {
					l.publish(w.tx.moved)
				}
				close(w.done)
			}
		case <-l.closing:
			return
		}
	}
}

func (l *Ledger) gather(first *write) []*write {
	batch := []*write{first}
	for len(batch) < maxBatch {
		select {
		case w := <-l.writes:
			batch = append(batch, w)
		default:
			return batch
		}
	}
	return batch
}

func (l *Ledger) commit(writer *session, batch []*write) (err error) {
	if err := writer.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = writer.Exec("ROLLBACK") // SQLite may have done so already
		}
	}()
	var head Record // another process may append between batches
	for _, w := range batch {
		w.tx = &Tx{session: writer, now: l.Now(), head: head}
		if err := l.apply(writer, w); err != nil {
			return err
		}
		if w.err == nil {
			head = w.tx.head
		}
	}
	return writer.Exec("COMMIT")
}

// apply runs one write. Its own error stays its own; the one returned spoils the batch.
func (l *Ledger) apply(writer *session, w *write) error {
	if err := writer.Exec("SAVEPOINT write"); err != nil {
		return err
	}
	w.err = w.change(w.tx)
	if w.err == nil && l.options.Committing != nil {
		w.err = l.options.Committing(w.tx.appended)
	}
	if w.err != nil {
		if err := writer.Exec("ROLLBACK TO write"); err != nil {
			return errors.Join(w.err, err)
		}
	}
	return writer.Exec("RELEASE write")
}
