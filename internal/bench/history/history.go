// Package history fills a new ledger with a year of made-up purchases, for
// benchmarks. Every table and index that grows with use grows here, but the
// records' hashes are random, so the ledger does not verify.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

// What the purchases look like.
const (
	Providers = 10_000
	Price     = 50 * protocol.Sat
	Span      = 365 * 24 * time.Hour
)

// Provider returns the key of one of the providers, counting from zero.
func Provider(n int) string { return fmt.Sprintf("%064x", n%Providers) }

// Fill adds that many delivered purchases, evenly spread over the Span up to now.
func Fill(ctx context.Context, l *ledger.Ledger, purchases int) error {
	if purchases < 1 || int64(purchases) > Span.Milliseconds() {
		return fmt.Errorf("cannot make %d purchases", purchases)
	}
	return l.Update(ctx, func(tx *ledger.Tx) error {
		// The newest goes the ordinary way, and the others are copies of its row, of about a real one's size.
		model := job.Job{
			ID: "model", Direction: job.Outgoing, Counterparty: Provider(0), Target: "31990:" + Provider(0) + ":upper", Amount: Price,
			Intent: "{}", Invoice: strings.Repeat("i", 300), Quote: strings.Repeat("q", 700),
		}
		if err := tx.Move(&model, job.Allowed); err != nil {
			return err
		}
		if model.Seq != 1 {
			return errors.New("the ledger is not new")
		}
		if err := cmp.Or(tx.Move(&model, job.Reserved), tx.Move(&model, job.PaymentSettled), tx.Move(&model, job.ResultReceived)); err != nil {
			return err
		}
		return copyModel(tx, purchases)
	})
}

func copyModel(tx *ledger.Tx, purchases int) error {
	step := Span.Milliseconds() / int64(purchases)
	age := fmt.Sprintf("(%d - n) * %d", purchases, step)
	at := fmt.Sprintf("%d - %s", tx.Now().UnixMilli(), age)
	varying := map[string]string{
		"seq": "n + 1", "job_id": "lower(hex(randomblob(16)))", "invoice_payment_hash": "lower(hex(randomblob(32)))",
		"counterparty_pubkey": fmt.Sprintf("printf('%%064x', n %% %d)", Providers), "created_at": at, "updated_at": at, "settled_at": at,
	}
	var name string
	var columns, values []string
	err := tx.Each([]any{&name}, func() error {
		columns, values = append(columns, name), append(values, cmp.Or(varying[name], name))
		return nil
	}, "SELECT name FROM pragma_table_info('jobs')")
	each := fmt.Sprintf("WITH RECURSIVE copies(n) AS (SELECT 1 WHERE %[1]d > 1 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < %[1]d) ", purchases)
	for _, statement := range []string{
		"PRAGMA cache_size = -500000",
		each + fmt.Sprintf("INSERT INTO jobs (%s) SELECT %s FROM copies, (SELECT * FROM jobs WHERE seq = 1)", strings.Join(columns, ", "), strings.Join(values, ", ")),
		fmt.Sprintf("UPDATE totals SET jobs = %d, amount_msat = %d", purchases, Price*protocol.Msat(purchases)),
		each + fmt.Sprintf("INSERT INTO totals SELECT 'outgoing', %s, n, n * %d, 0 FROM copies", at, Price),
		each + fmt.Sprintf("INSERT INTO gate_marks SELECT -%s * %d, n * %d FROM copies", age, time.Millisecond, Price),
		each + "INSERT INTO records (at, job, kind, detail, hash) SELECT " + at + ", n + 1, 'result_received', '{}', lower(hex(randomblob(32))) FROM copies",
		"INSERT OR REPLACE INTO peers (direction, pubkey, succeeded) SELECT 'outgoing', counterparty_pubkey, count(*) FROM jobs GROUP BY 2",
		"PRAGMA cache_size = -2000",
	} {
		if err == nil {
			err = tx.Exec(statement)
		}
	}
	return err
}
