package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Record is one link of the chain.
type Record struct {
	Seq    int64           `json:"seq"`
	At     time.Time       `json:"at"`
	JobID  string          `json:"job_id,omitempty"`
	Kind   string          `json:"kind"`
	Detail json.RawMessage `json:"detail"`
	Hash   string          `json:"hash"`
}

// Summary is the detail of a record that Move made: the job as the event left it.
type Summary struct {
	State        job.State     `json:"state"`
	Direction    job.Direction `json:"direction"`
	Counterparty string        `json:"counterparty,omitempty"`
	Amount       protocol.Msat `json:"amount_msat"`
	Fee          protocol.Msat `json:"fee_msat,omitempty"`
	PaymentHash  string        `json:"payment_hash,omitempty"`
	Reason       string        `json:"reason,omitempty"`
}

func summarize(j *job.Job) Summary {
	view := j.View(time.Time{})
	return Summary{j.State, j.Direction, j.Counterparty, j.Amount, j.Fee, view.PaymentHash, j.Reason}
}

const selectRecords = `SELECT records.seq, at, coalesce(job_id, ''), kind, detail, hash
	FROM records LEFT JOIN jobs ON jobs.seq = records.job `

func (r *Record) fields() []any {
	return []any{&r.Seq, Millis{&r.At}, &r.JobID, &r.Kind, (*[]byte)(&r.Detail), &r.Hash}
}

func (r *Record) chain(previous string) string {
	link := fmt.Appendf(nil, "%s\n%d\n%d\n%s\n%s\n%s", previous, r.Seq, r.At.UnixMilli(), r.JobID, r.Kind, r.Detail)
	return protocol.Hash(sha256.Sum256(link)).String()
}

// Record appends to the chain. j is a saved job, or nil. The detail is stored
// as JSON for good, so it must hold no secret.
func (tx *Tx) Record(j *job.Job, kind string, detail any) (err error) {
	if tx.head.Seq == 0 {
		if err := orZero(tx.Get([]any{&tx.head.Seq, &tx.head.Hash}, "SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1")); err != nil {
			return err
		}
	}
	record := Record{Seq: tx.head.Seq + 1, At: tx.now, Kind: kind}
	var jobSeq *int64
	if j != nil {
		record.JobID, jobSeq = j.ID, &j.Seq
	}
	if record.Detail, err = json.Marshal(detail); err != nil {
		return err
	}
	record.Hash = record.chain(tx.head.Hash)
	tx.head, tx.appended = record, append(tx.appended, record)
	return tx.Exec("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)",
		record.Seq, Millis{&record.At}, jobSeq, kind, string(record.Detail), record.Hash)
}

// Timeline returns a job's records, oldest first.
func (tx *Tx) Timeline(j *job.Job) ([]Record, error) {
	return tx.records(selectRecords+"WHERE job = ? ORDER BY records.seq", j.Seq)
}

// Entry is one job and all that was recorded of it.
type Entry struct {
	job.View
	Timeline []Record `json:"timeline"`
}

// Entry returns a job with its timeline, or ErrNotFound.
func (l *Ledger) Entry(ctx context.Context, id string) (Entry, error) {
	return Read(ctx, l, func(tx *Tx) (Entry, error) {
		j, err := tx.Job(id)
		if err != nil {
			return Entry{}, err
		}
		timeline, err := tx.Timeline(&j)
		return Entry{j.View(tx.now), timeline}, err
	})
}

// Records returns up to limit records, newest first, from before a Seq; zero starts at the newest.
func (tx *Tx) Records(before int64, limit int) ([]Record, error) {
	return tx.records(selectRecords+"WHERE records.seq < coalesce(nullif(?, 0), 1 << 62) ORDER BY records.seq DESC LIMIT ?", before, limit)
}

func (tx *Tx) records(query string, args ...any) (records []Record, err error) {
	var record Record
	err = tx.Each(record.fields(), func() error { records = append(records, record); return nil }, query, args...)
	return records, err
}
