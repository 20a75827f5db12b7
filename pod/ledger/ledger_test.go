package ledger_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

type book struct {
	*ledger.Ledger
	t    *testing.T
	path string
	now  time.Time
	paid map[protocol.Hash]lightning.Payment
}

func open(t *testing.T) *book {
	t.Parallel()
	b := &book{t: t, path: filepath.Join(t.TempDir(), "a?b#c.db"), now: time.Unix(1_800_000_000, 0), paid: map[protocol.Hash]lightning.Payment{}}
	var err error
	b.Ledger, err = ledger.Open(b.path, ledger.Options{NoSync: true, Now: func() time.Time { return b.now }})
	require.NoError(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func (b *book) add(j job.Job, events ...job.Event) job.Job {
	j.PaymentHash = protocol.NewPreimage().Hash()
	j.ID = j.PaymentHash.String()[:32]
	require.NoError(b.t, b.Update(b.t.Context(), func(tx *ledger.Tx) error {
		for _, event := range events {
			if err := tx.Move(&j, event); err != nil {
				return err
			}
		}
		return nil
	}))
	return j
}

func (b *book) buy(amount protocol.Msat) job.Job {
	j := b.add(job.Job{Direction: job.Outgoing, Amount: amount, Fee: 7}, job.Allowed, job.Reserved, job.PaymentSettled, job.ResultReceived)
	b.paid[j.PaymentHash] = lightning.Payment{State: lightning.PaymentSucceeded, Amount: amount, Fee: 7}
	return j
}

func (b *book) exec(query string) error {
	return b.Update(b.t.Context(), func(tx *ledger.Tx) error { return tx.Exec(query) })
}

func (b *book) LookupInvoice(context.Context, protocol.Hash) (lightning.Invoice, error) {
	return lightning.Invoice{}, lightning.ErrNotFound
}

func (b *book) LookupPayment(_ context.Context, hash protocol.Hash) (lightning.Payment, error) {
	if payment, found := b.paid[hash]; found {
		return payment, nil
	}
	return lightning.Payment{}, lightning.ErrNotFound
}

// FR-6.5.6
func TestTheFileIsPrivateSyncedAndHasTheRequiredColumns(t *testing.T) {
	path := filepath.Join(t.TempDir(), ledger.FileName)
	l, err := ledger.Open(path, ledger.Options{})
	require.NoError(t, err)
	require.NoError(t, l.Update(t.Context(), func(tx *ledger.Tx) error {
		var synchronous int
		require.NoError(t, tx.Get([]any{&synchronous}, "PRAGMA synchronous"))
		require.Equal(t, 2, synchronous, "FULL")
		return errors.Join(
			tx.Exec("SELECT job_id, counterparty_pubkey, direction, amount_sats, invoice_payment_hash, macaroon_id, status, created_at, settled_at FROM jobs"),
			tx.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)"))
	}))
	for _, suffix := range []string{"", "-wal"} {
		info, err := os.Stat(path + suffix)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
	require.NoError(t, l.Close())
	_, err = ledger.Open(path, ledger.Options{})
	require.ErrorContains(t, err, "upgrade souk-pod")
}

func TestAFailedWriteLeavesItsNeighboursAlone(t *testing.T) {
	b := open(t)
	var writing sync.WaitGroup
	for i := range 60 {
		writing.Go(func() {
			_ = b.Update(t.Context(), func(tx *ledger.Tx) error {
				if err := tx.Record(nil, "note", i); err != nil || i%3 > 0 {
					return err
				}
				return errors.New("changed my mind")
			})
		})
	}
	writing.Wait()
	audit, err := b.Verify(t.Context(), b, nil)
	require.NoError(t, err)
	require.Equal(t, int64(40), audit.Records)
	require.Empty(t, audit.Problems)
}

func TestOnlyOneOfTwoMovesWins(t *testing.T) {
	b := open(t)
	first := b.add(job.Job{Direction: job.Outgoing}, job.Referred)
	second := first
	require.NoError(t, b.Update(t.Context(), func(tx *ledger.Tx) error { return tx.Move(&first, job.Denied) }))
	require.ErrorIs(t, b.Update(t.Context(), func(tx *ledger.Tx) error { return tx.Move(&second, job.Approved) }), ledger.ErrStale)
}

func TestTotalsAndFiltersAgreeWithANaiveModel(t *testing.T) {
	b := open(t)
	began := b.now
	var all []job.Job
	for i := range 60 {
		b.now = b.now.Add(time.Duration(i%3) * time.Second)
		peer := fmt.Sprint("peer", i%4)
		switch i % 5 {
		case 0:
			all = append(all, b.add(job.Job{Direction: job.Incoming, Counterparty: peer}, job.Requested))
		case 1:
			all = append(all, b.add(job.Job{Direction: job.Outgoing, Counterparty: peer}, job.Denied))
		default:
			all = append(all, b.buy(protocol.Msat(i)))
		}
	}
	slices.Reverse(all)
	rapid.Check(t, func(r *rapid.T) {
		since := began.Add(time.Duration(rapid.IntRange(-1, 65).Draw(r, "since")) * time.Second)
		filter := ledger.Filter{
			Direction:    rapid.SampledFrom([]job.Direction{"", job.Incoming, job.Outgoing}).Draw(r, "direction"),
			Status:       rapid.SampledFrom(append([]job.Status{""}, job.Statuses...)).Draw(r, "status"),
			Counterparty: rapid.SampledFrom([]string{"", "peer1"}).Draw(r, "counterparty"),
			Since:        since, Until: since.Add(time.Duration(rapid.IntRange(0, 65).Draw(r, "length")) * time.Second),
		}
		var want, listed []string
		var spent ledger.Totals
		for _, j := range all {
			if j.CreatedAt.Before(filter.Since) || !j.CreatedAt.Before(filter.Until) {
				continue
			}
			if j.State == job.Delivered {
				spent = ledger.Totals{Jobs: spent.Jobs + 1, Amount: spent.Amount + j.Amount, Fees: spent.Fees + j.Fee}
			}
			if (filter.Direction == "" || filter.Direction == j.Direction) && (filter.Status == "" || filter.Status == j.State.Status()) &&
				(filter.Counterparty == "" || filter.Counterparty == j.Counterparty) {
				want = append(want, j.ID)
			}
		}
		for j, err := range b.All(t.Context(), filter) {
			require.NoError(r, err)
			listed = append(listed, j.ID)
		}
		require.Equal(r, want, listed)
		totals, err := ledger.Read(t.Context(), b.Ledger, func(tx *ledger.Tx) (ledger.Totals, error) {
			return tx.Settled(job.Outgoing, filter.Since, filter.Until)
		})
		require.NoError(r, err)
		require.Equal(r, spent, totals)
	})
}

func TestDatesAreFoundAcrossBlocksThoughTheClockWentBack(t *testing.T) {
	b := open(t)
	began := b.now
	var made []time.Time
	for i := range 900 {
		b.now = began.Add(time.Duration(i%700) * 20 * time.Second)
		made = append(made, b.add(job.Job{Direction: job.Outgoing}, job.Denied).CreatedAt)
	}
	rapid.Check(t, func(r *rapid.T) {
		since := began.Add(time.Duration(rapid.IntRange(-100, 14_100).Draw(r, "since")) * time.Second)
		until := since.Add(time.Duration(rapid.IntRange(0, 300).Draw(r, "length")) * time.Second)
		listed, err := ledger.Read(t.Context(), b.Ledger, func(tx *ledger.Tx) ([]job.Job, error) {
			return tx.List(ledger.Filter{Since: since, Until: until}, len(made))
		})
		require.NoError(r, err)
		require.Len(r, listed, len(slices.DeleteFunc(slices.Clone(made), func(at time.Time) bool { return at.Before(since) || !at.Before(until) })))
	})
}

func TestVerifyFindsEachKindOfDamage(t *testing.T) {
	for want, damage := range map[string]func(*book, job.Job) error{
		"differs from its last record": func(b *book, _ job.Job) error { return b.exec("UPDATE jobs SET counterparty_pubkey = 'x'") },
		"total is":                     func(b *book, _ job.Job) error { return b.exec("UPDATE totals SET amount_msat = 0") },
		"chain breaks at record 3": func(b *book, _ job.Job) error {
			require.ErrorContains(b.t, b.exec("DELETE FROM records"), "append-only")
			return errors.Join(b.exec("DROP TRIGGER records_never_go"), b.exec("DELETE FROM records WHERE seq = 2"))
		},
		"no settled payment": func(b *book, j job.Job) error { delete(b.paid, j.PaymentHash); return nil },
		"with a fee of 8 msat": func(b *book, j job.Job) error {
			b.paid[j.PaymentHash] = lightning.Payment{State: lightning.PaymentSucceeded, Amount: j.Amount, Fee: 8}
			return nil
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := open(t)
			require.NoError(t, damage(b, b.buy(1000)))
			audit, err := b.Verify(t.Context(), b, nil)
			require.NoError(t, err)
			require.Len(t, audit.Problems, 1)
			require.Contains(t, audit.Problems[0], want)
		})
	}
}

func TestExportsHoldNoFormulaAndNoSecret(t *testing.T) {
	b := open(t)
	secret := protocol.NewPreimage()
	b.add(job.Job{Direction: job.Outgoing, Amount: 1500, Reason: `=cmd|"x",y`, Preimage: secret}, job.Denied)
	var asCSV, asJSON bytes.Buffer
	require.NoError(t, ledger.WriteCSV(&asCSV, b.All(t.Context(), ledger.Filter{}), b.now))
	require.NoError(t, ledger.WriteJSON(&asJSON, b.All(t.Context(), ledger.Filter{}), b.now))
	require.NotContains(t, asCSV.String()+asJSON.String(), secret.Hex())

	rows, err := csv.NewReader(&asCSV).ReadAll()
	require.NoError(t, err)
	require.Equal(t, `'=cmd|"x",y`, rows[1][slices.Index(rows[0], "reason")])
	var views []job.View
	require.NoError(t, json.Unmarshal(asJSON.Bytes(), &views))
	require.Equal(t, []any{int64(2), protocol.Msat(1500)}, []any{views[0].AmountSats, views[0].Amount})
}

func TestMessagesAreNewOnceAndTheFirstPinStays(t *testing.T) {
	b := open(t)
	for _, want := range []bool{true, false} {
		first, err := b.MarkSeen(t.Context(), "message", b.now.Add(time.Hour))
		require.NoError(t, err)
		require.Equal(t, want, first)
		require.NoError(t, b.Prune(t.Context(), time.Hour))
	}
	for _, step := range [][2]string{{"", ""}, {"a", "a"}, {"b", "a"}, {"", "a"}} {
		pinned, err := b.Pin(t.Context(), "ws://relay", step[0])
		require.NoError(t, err)
		require.Equal(t, step[1], pinned)
	}
	require.NoError(t, b.Unpin(t.Context(), "ws://relay"))
	pinned, err := b.Pin(t.Context(), "ws://relay", "b")
	require.NoError(t, err)
	require.Equal(t, "b", pinned)
}
