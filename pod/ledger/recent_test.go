package ledger_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

func TestALedgerReadsTheSameAsAnotherThatOpensItsFile(t *testing.T) {
	b := open(t)
	other, err := ledger.Open(b.path, ledger.Options{NoSync: true, Now: b.Now})
	require.NoError(t, err)
	defer other.Close()
	errChangedMind := errors.New("changed my mind")
	b.now = time.Now() // with nanoseconds, a zone and a monotonic reading
	made := 0
	rapid.Check(t, func(r *rapid.T) {
		made++
		j := job.Job{ID: fmt.Sprint(made), Direction: job.Outgoing}
		for !j.State.IsFinal() {
			b.now = b.now.Add(time.Minute)
			next, writer := j, b.Ledger
			if j.State.IsWaiting() && rapid.Bool().Draw(r, "the owner answers") {
				writer = other
			}
			if rapid.Bool().Draw(r, "a new hash") {
				next.PaymentHash = protocol.NewPreimage().Hash()
			}
			event, abandoned := rapid.SampledFrom(j.State.Events()).Draw(r, "event"), rapid.Bool().Draw(r, "abandoned")
			body := bytes.Repeat([]byte("x"), rapid.SampledFrom([]int{1, 100_000}).Draw(r, "size"))
			err := writer.Update(t.Context(), func(tx *ledger.Tx) error {
				err := tx.Move(&next, event)
				if part, has := payloadOf[event]; has {
					err = errors.Join(err, tx.PutPayload(&next, part, job.Payload{ContentType: "text/plain", Body: body}))
				}
				if abandoned {
					err = errors.Join(err, errChangedMind)
				}
				return err
			})
			if clear(body); !abandoned {
				require.NoError(r, err)
				j = next
			}
			requireSameReads(r, b.Ledger, other, j)
		}
		b.now = b.now.Add(time.Hour)
		require.NoError(r, b.Prune(t.Context(), time.Minute))
		requireSameReads(r, b.Ledger, other, j)
	})
}

func TestAJobThatWasEditedByHandIsReadAgainOnceAMoveFails(t *testing.T) {
	b := open(t)
	sale := b.add(job.Job{Direction: job.Incoming}, job.Requested, job.InvoiceIssued)
	require.NoError(t, b.exec("UPDATE jobs SET state = 'expiring'"))
	require.ErrorIs(t, b.move(sale, job.PaymentHeld), ledger.ErrStale)
	require.Equal(t, job.Expiring, b.stateOf(sale))
}

var payloadOf = map[job.Event]ledger.Part{
	job.Requested: ledger.Input, job.Allowed: ledger.Input, job.Referred: ledger.Input,
	job.ResultSaved: ledger.Result, job.ResultReceived: ledger.Result,
}

func requireSameReads(r *rapid.T, b, other *ledger.Ledger, j job.Job) {
	ctx := r.Context()
	onDisk, diskErr := ledger.Read(ctx, other, func(tx *ledger.Tx) (job.Job, error) { return tx.Job(j.ID) })
	read, err := b.Job(ctx, j.ID)
	require.Equal(r, diskErr, err)
	require.Equal(r, onDisk, read)
	require.Equal(r, []any{j.State, j.PaymentHash}, []any{read.State, read.PaymentHash})
	for _, part := range []ledger.Part{ledger.Input, ledger.Result} {
		onDisk, diskErr := other.Payload(ctx, &j, part)
		read, err := b.Payload(ctx, &j, part)
		require.Equal(r, diskErr, err, part)
		require.Equal(r, onDisk, read, part)
	}
}
