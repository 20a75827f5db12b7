package driver_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/driver"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

func TestAJobWhoseNoteIsUndoneGoesBackAndThenWaitsForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book, err := ledger.Open(filepath.Join(t.TempDir(), ledger.FileName), ledger.Options{})
		require.NoError(t, err)
		defer book.Close()
		var onDiskWhenHeld []job.State
		var d *driver.Driver
		d = driver.New(book, map[job.State]driver.Step{
			job.Drafted:  func(_ context.Context, j *job.Job) error { return d.Move(j, job.InvoiceIssued) },
			job.Invoiced: func(_ context.Context, j *job.Job) error { return d.Note(j, job.PaymentHeld) },
			job.Held: func(ctx context.Context, j *job.Job) error {
				saved, err := book.Job(ctx, j.ID)
				assert.NoError(t, err)
				onDiskWhenHeld = append(onDiskWhenHeld, saved.State)
				<-ctx.Done()
				return ctx.Err()
			},
		}, slog.New(slog.DiscardHandler))
		defer d.Close()
		sale := job.Job{ID: "sale", Direction: job.Incoming}
		require.NoError(t, d.Move(&sale, job.Requested))
		d.Drive(sale)
		synctest.Wait()

		require.Error(t, book.Update(t.Context(), func(tx *ledger.Tx) error { return tx.Exec("ROLLBACK") })) // as when the disk fails
		_, err = book.Await(t.Context(), sale.ID, func(j job.Job) bool { return j.State == job.Held })
		require.NoError(t, err)
		synctest.Wait()
		require.Equal(t, []job.State{job.Invoiced, job.Held}, onDiskWhenHeld)
	})
}
