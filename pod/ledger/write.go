package ledger

import "context"

type write struct {
	change  func(*Tx) error
	staged  bool
	tx      *Tx
	refusal error // the change's own, once it is applied
	failure error // the batch's, once it has ended
	applied chan struct{}
	ended   chan struct{}
}

// Update runs change alone and syncs it to disk; if change returns an error,
// nothing it did remains. Once change has started, ctx no longer matters, so
// the caller always learns the outcome. change must not call the Ledger.
func (l *Ledger) Update(ctx context.Context, change func(*Tx) error) error {
	w, err := l.submit(ctx, change, false)
	if err != nil {
		return err
	}
	defer l.returning(w)
	return w.wait()
}

// Stage is Update for news that the caller could learn again. It returns before the sync, which
// it shares with the next Update or gets within stagedFor. Until then only later writes and AwaitStaged
// see the change, and a crash or a failed sync undoes it. synced waits to learn which.
func (l *Ledger) Stage(ctx context.Context, change func(*Tx) error) (synced func() error, err error) {
	w, err := l.submit(ctx, change, true)
	if err != nil {
		return nil, err
	}
	defer l.returning(w)
	if <-w.applied; w.refusal != nil {
		return nil, w.wait() // so that the caller can read what stood in its way
	}
	return w.wait, nil
}

func (l *Ledger) submit(ctx context.Context, change func(*Tx) error, staged bool) (*write, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w := &write{change: change, staged: staged, applied: make(chan struct{}), ended: make(chan struct{})}
	select {
	case l.writes <- w:
		return w, nil
	case <-l.closing:
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *write) wait() error {
	if <-w.ended; w.failure != nil {
		return w.failure
	}
	return w.refusal
}

func (l *Ledger) returning(w *write) {
	if l.options.Returning != nil && w.tx != nil {
		l.options.Returning(w.tx.appended)
	}
}
