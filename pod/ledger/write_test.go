package ledger_test

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

func openSynced(t *testing.T, path string) *book {
	l, err := ledger.Open(path, ledger.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return &book{Ledger: l, t: t, path: path}
}

// withStagedHold runs test while a sale's move to job.Held is staged, and time stands still.
func withStagedHold(t *testing.T, test func(b *book, sale job.Job, synced func() error)) {
	synctest.Test(t, func(t *testing.T) {
		b := openSynced(t, filepath.Join(t.TempDir(), ledger.FileName))
		sale := b.add(job.Job{Direction: job.Incoming}, job.Requested, job.InvoiceIssued)
		synced, err := b.Stage(t.Context(), func(tx *ledger.Tx) error { return tx.Move(&sale, job.PaymentHeld) })
		require.NoError(t, err)
		require.Equal(t, job.Invoiced, b.stateOf(sale), "a reader saw what is not on disk")
		test(b, sale, synced)
	})
}

func (b *book) stateOf(j job.Job) job.State {
	saved, err := b.Job(b.t.Context(), j.ID)
	require.NoError(b.t, err)
	return saved.State
}

func (b *book) move(j job.Job, event job.Event) error {
	return b.Update(b.t.Context(), func(tx *ledger.Tx) error { return tx.Move(&j, event) })
}

func TestAStagedWriteSharesTheNextSync(t *testing.T) {
	withStagedHold(t, func(b *book, sale job.Job, synced func() error) {
		began := time.Now()
		require.NoError(b.t, b.move(sale, job.WorkStarted))
		require.NoError(b.t, synced())
		require.Equal(b.t, job.Running, b.stateOf(sale))
		require.Zero(b.t, time.Since(began))
	})
}

func TestAStagedWriteIsSyncedThoughNoOtherComes(t *testing.T) {
	withStagedHold(t, func(b *book, sale job.Job, synced func() error) {
		require.NoError(b.t, synced())
		require.Equal(b.t, job.Held, b.stateOf(sale))
	})
}

func TestClosingKeepsAStagedWrite(t *testing.T) {
	withStagedHold(t, func(b *book, sale job.Job, _ func() error) {
		require.NoError(b.t, b.Close())
		require.Equal(b.t, job.Held, openSynced(b.t, b.path).stateOf(sale))
	})
}

func TestNothingBuildsOnAStagedWriteThatWasUndone(t *testing.T) {
	withStagedHold(t, func(b *book, sale job.Job, synced func() error) {
		require.Error(b.t, b.exec("ROLLBACK")) // as SQLite does when the disk fails
		require.ErrorContains(b.t, synced(), "write the ledger")
		require.ErrorIs(b.t, b.move(sale, job.WorkStarted), ledger.ErrStale)
		require.Equal(b.t, job.Invoiced, b.stateOf(sale))
	})
}

func TestTheOwnerCanWriteWhileThePodNeverStops(t *testing.T) {
	pod := openSynced(t, filepath.Join(t.TempDir(), ledger.FileName))
	owner := openSynced(t, pod.path)
	note := func(tx *ledger.Tx) error { return tx.Record(nil, "note", nil) }
	flood, stop := context.WithCancel(t.Context())
	var flooding sync.WaitGroup
	var written atomic.Int64
	for range 32 {
		flooding.Go(func() {
			for pod.Update(flood, note) == nil {
				written.Add(1)
			}
		})
	}
	const commands = 5
	for range commands {
		for before := written.Load(); written.Load() < before+64; {
			time.Sleep(time.Millisecond)
		}
		require.NoError(t, owner.Update(t.Context(), note))
	}
	stop()
	flooding.Wait()
	audit, err := owner.Verify(t.Context(), owner, nil)
	require.NoError(t, err)
	require.Empty(t, audit.Problems)
	require.Equal(t, written.Load()+commands, audit.Records)
}
