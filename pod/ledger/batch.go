package ledger

import (
	"errors"
	"fmt"
	"time"
)

const (
	maxBatch = 256
	// stagedFor is how long a staged write waits for one that needs a sync.
	stagedFor = 25 * time.Millisecond
	// A ledger that has been locked for a stint takes a breath, so that the owner's commands get their turn.
	stint, breath = 10 * time.Millisecond, time.Millisecond
)

// serveWrites lets the writes that come together share one sync.
func (l *Ledger) serveWrites(writer *session) {
	defer writer.close()
	for busySince := time.Now(); ; {
		idleSince := time.Now()
		select {
		case first := <-l.writes:
			if time.Since(idleSince) >= breath {
				busySince = time.Now()
			}
			b := batch{ledger: l, writer: writer}
			b.end(b.fill(first))
			if time.Since(busySince) >= stint && !l.options.NoSync {
				time.Sleep(breath)
				busySince = time.Now()
			}
		case <-l.closing:
			return
		}
	}
}

// batch is one transaction of SQLite's.
type batch struct {
	ledger *Ledger
	writer *session
	writes []*write
	due    time.Time // for the sync
	head   Record    // not kept between batches, when another process may append
}

func (b *batch) fill(first *write) error {
	for w := first; w != nil; w = b.next() {
		b.schedule(w)
		err := b.apply(w)
		if err != nil {
			w.refusal = fmt.Errorf("write the ledger: %w", err)
		} else if w.staged && w.refusal == nil {
			b.ledger.publishStaged(w.tx.moved)
		}
		if close(w.applied); err != nil {
			return err
		}
	}
	return b.writer.Exec("COMMIT")
}

func (b *batch) schedule(w *write) {
	due := time.Now()
	if options := b.ledger.options; w.staged && (!options.NoSync || options.KeepStaging) {
		due = due.Add(stagedFor)
	}
	if b.writes = append(b.writes, w); len(b.writes) == 1 || due.Before(b.due) {
		b.due = due
	}
}

// next returns nil when it is time to sync.
func (b *batch) next() *write {
	if len(b.writes) == maxBatch {
		return nil
	}
	select {
	case w := <-b.ledger.writes:
		return w
	default:
	}
	select {
	case w := <-b.ledger.writes:
		return w
	case <-time.After(time.Until(b.due)):
		return nil
	}
}

// apply runs one write. Its own error stays its own; the one returned spoils the batch.
func (b *batch) apply(w *write) error {
	if len(b.writes) == 1 {
		if err := b.writer.Exec("BEGIN IMMEDIATE"); err != nil {
			return err
		}
	}
	if err := b.writer.Exec("SAVEPOINT write"); err != nil {
		return err
	}
	w.tx = &Tx{session: b.writer, now: b.ledger.Now(), head: b.head}
	w.refusal = w.change(w.tx)
	if veto := b.ledger.options.Committing; w.refusal == nil && veto != nil {
		w.refusal = veto(w.tx.appended)
	}
	if w.refusal == nil {
		b.head = w.tx.head
	} else if err := b.writer.Exec("ROLLBACK TO write"); err != nil {
		return errors.Join(w.refusal, err)
	}
	return b.writer.Exec("RELEASE write")
}

func (b *batch) end(err error) {
	if err != nil {
		_ = b.writer.Exec("ROLLBACK") // SQLite may have done so already
	}
	for _, w := range b.writes {
		switch {
		case err != nil:
			w.failure = fmt.Errorf("write the ledger: %w", err)
		case w.refusal == nil:
			b.ledger.recent.keep(w.tx)
			b.ledger.publish(w.tx.moved)
		case errors.Is(w.refusal, ErrStale):
			b.ledger.recent.jobs.Purge() // the caller will read the job again, and must get the file's
		}
		close(w.ended)
	}
}
