package job

import (
	"time"

	"github.com/souk-market/souk/protocol"
)

// Intent is one exact purchase, as the gate sees it.
type Intent struct {
	JobID     string        `json:"job_id"`
	Origin    string        `json:"origin" doc:"Who asked: agent, owner or a schedule."`
	Target    string        `json:"address" doc:"The listing, or the URL."`
	Provider  string        `json:"provider,omitempty" doc:"Empty for a plain L402 URL."`
	Tags      []string      `json:"tags,omitempty"`
	Price     protocol.Msat `json:"price_msat"`
	FeeLimit  protocol.Msat `json:"fee_limit_msat"`
	InputHash string        `json:"input_hash"`
	Rank      int           `json:"rank"`
	Anchored  bool          `json:"anchored" doc:"An anchored indexer voted on the rank."`
	Demoted   bool          `json:"demoted" doc:"This pod has had a bad experience of the provider."`
}

// Verdict is what the gate does with an intent.
type Verdict string

// The gate's verdicts.
const (
	Run   Verdict = "run"
	Delay Verdict = "delay"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Decision is a verdict and its grounds. It is recorded in the ledger's chain.
type Decision struct {
	Verdict Verdict   `json:"verdict"`
	Until   time.Time `json:"until,omitzero" doc:"When a delay ends or a question lapses."`
	Reasons []string  `json:"reasons,omitempty"`
	Receipt any       `json:"receipt,omitempty" doc:"Whatever else the gate wants remembered."`
}
