package ledger

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/souk-market/souk/pod/job"
)

var csvHeader = []string{
	"job_id", "counterparty_pubkey", "direction", "amount_sats", "invoice_payment_hash", "macaroon_id", "status",
	"created_at", "settled_at", "amount_msat", "fee_msat", "state", "address", "reason",
}

// WriteCSV exports jobs for a spreadsheet.
func WriteCSV(out io.Writer, jobs iter.Seq2[job.Job, error], now time.Time) error {
	table := csv.NewWriter(out)
	_ = table.Write(csvHeader) // Error reports it
	for j, err := range jobs {
		if err != nil {
			return err
		}
		v := j.View(now)
		err = table.Write([]string{
			v.ID, v.Counterparty, string(v.Direction), strconv.FormatInt(v.AmountSats, 10), v.PaymentHash, v.MacaroonID, string(v.Status),
			csvTime(v.CreatedAt), csvTime(v.SettledAt), strconv.FormatInt(int64(v.Amount), 10), strconv.FormatInt(int64(v.Fee), 10),
			string(v.State), csvText(v.Target), csvText(v.Reason),
		})
		if err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

// csvText keeps a spreadsheet from running text as a formula.
func csvText(text string) string {
	if strings.IndexAny(text, "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}

func csvTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

// WriteJSON exports jobs as an array, one job to a line.
func WriteJSON(out io.Writer, jobs iter.Seq2[job.Job, error], now time.Time) error {
	if _, err := io.WriteString(out, "["); err != nil {
		return err
	}
	separator := "\n"
	for j, err := range jobs {
		if err != nil {
			return err
		}
		line, _ := json.Marshal(j.View(now))
		if _, err := out.Write(append([]byte(separator), line...)); err != nil {
			return err
		}
		separator = ",\n"
	}
	_, err := io.WriteString(out, "\n]\n")
	return err
}
