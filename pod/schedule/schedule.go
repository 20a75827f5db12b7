// Package schedule makes purchases at set times, through the buyer and so
// through the owner's gate.
//
// Each time a schedule comes due it queues one run in the ledger, unless its
// last one is still open; after downtime that is one run, however many were
// missed. A run keeps its idempotency key until the job under that key has
// ended, so no crash makes it pay twice.
package schedule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

const maxSchedules = 200

// ErrInvalid wraps a mistake in what the owner asked for.
var ErrInvalid = errors.New("invalid schedule")

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)

// Schedule is a purchase that repeats.
type Schedule struct {
	Name        string          `json:"name" doc:"Lower-case letters, digits and dashes"`
	Cron        string          `json:"cron" doc:"Such as 30 9 * * mon-fri"`
	TimeZone    string          `json:"time_zone,omitempty" doc:"Such as Europe/Paris; the machine's if empty"`
	Address     string          `json:"address" doc:"The listing"`
	MaxPrice    protocol.Amount `json:"max_price"`
	ContentType string          `json:"content_type,omitempty"`
}

// Status is a schedule and where it stands.
type Status struct {
	Schedule
	Paused bool      `json:"paused"`
	Next   time.Time `json:"next,omitzero"`
	Last   *Run      `json:"last_run,omitempty"`
}

// Order is one purchase for the buyer to make.
type Order struct {
	Key      string // the same key must give the same job
	Origin   string
	Address  string
	MaxPrice protocol.Msat
	Input    job.Payload
}

// Buy starts a purchase and returns its job, in any state.
type Buy func(context.Context, Order) (job.Job, error)

// Scheduler keeps the schedules of one ledger. All its methods are the owner's.
type Scheduler struct {
	ledger *ledger.Ledger
	log    *slog.Logger
	wake   bell.Bell
}

// New returns a scheduler, which buys nothing until Run is called. The logger may be nil.
func New(l *ledger.Ledger, logger *slog.Logger) *Scheduler {
	return &Scheduler{ledger: l, log: cmp.Or(logger, slog.Default()), wake: bell.New()}
}

func (s *Scheduler) update(ctx context.Context, change func(*ledger.Tx) error) error {
	defer s.wake.Ring()
	return s.ledger.Update(ctx, change)
}

// nextAfter also checks the timetable.
func (s Schedule) nextAfter(now time.Time) (time.Time, error) {
	times, err := parseTimetable(s.Cron, s.TimeZone)
	if err != nil {
		return time.Time{}, err
	}
	next := times.next(now)
	if next.IsZero() {
		return next, fmt.Errorf("%q never comes due", s.Cron)
	}
	return next, nil
}

func (s Schedule) check(input []byte) error {
	switch _, err := protocol.ParseAddress(s.Address); {
	case !validName.MatchString(s.Name):
		return errors.New("a name is up to 40 lower-case letters, digits and dashes")
	case err != nil:
		return err
	case s.MaxPrice.Msat <= 0:
		return errors.New("it needs a maximum price, since a provider can raise its own")
	case len(input) > job.MaxInput:
		return fmt.Errorf("the input is larger than %d MiB", job.MaxInput>>20)
	default:
		return nil
	}
}

// Add saves a schedule under a name that is not taken.
func (s *Scheduler) Add(ctx context.Context, schedule Schedule, input []byte) (Status, error) {
	next, err := schedule.nextAfter(s.ledger.Now())
	if err := cmp.Or(schedule.check(input), err); err != nil {
		return Status{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	saved, err := json.Marshal(schedule)
	if err != nil {
		return Status{}, err
	}
	return Status{Schedule: schedule, Next: next}, s.update(ctx, func(tx *ledger.Tx) error {
		var count, taken int
		switch err := tx.Get([]any{&count, &taken}, "SELECT count(*), count(*) FILTER (WHERE name = ?) FROM schedules", schedule.Name); {
		case err != nil:
			return err
		case taken > 0:
			return fmt.Errorf("%w: there is one called %s already; remove it first", ErrInvalid, schedule.Name)
		case count >= maxSchedules:
			return fmt.Errorf("%w: a pod has at most %d", ErrInvalid, maxSchedules)
		}
		return errors.Join(
			tx.Exec("INSERT INTO schedules VALUES (?, ?, ?, coalesce(?, x''))", schedule.Name, string(saved), ledger.Millis{Time: &next}, input),
			tx.Record(nil, "schedule_added", schedule))
	})
}

// List returns the schedules by name.
func (s *Scheduler) List(ctx context.Context) ([]Status, error) {
	return ledger.Read(ctx, s.ledger, func(tx *ledger.Tx) ([]Status, error) {
		list, err := statuses(tx, "")
		for i := 0; i < len(list) && err == nil; i++ {
			var last []Run
			if last, err = runs(tx, "WHERE schedule = ? ORDER BY id DESC LIMIT 1", list[i].Name); len(last) > 0 {
				list[i].Last = &last[0]
			}
		}
		return list, err
	})
}

// statuses reads one schedule, or all if name is empty. A paused one has no next time.
func statuses(tx *ledger.Tx, name string) ([]Status, error) {
	list := []Status{}
	var saved []byte
	var next time.Time
	err := tx.Each([]any{&saved, ledger.Millis{Time: &next}}, func() error {
		list = append(list, Status{Paused: next.IsZero(), Next: next})
		return json.Unmarshal(saved, &list[len(list)-1].Schedule)
	}, "SELECT schedule, next_at FROM schedules WHERE ?1 IN ('', name) ORDER BY name", name)
	return list, err
}

func find(tx *ledger.Tx, name string) (Status, error) {
	found, err := statuses(tx, name)
	if err != nil || len(found) == 0 || name == "" {
		return Status{}, fmt.Errorf("schedule %.64q: %w", name, cmp.Or(err, ledger.ErrNotFound))
	}
	return found[0], nil
}

func setNext(tx *ledger.Tx, name string, next time.Time) error {
	return tx.Exec("UPDATE schedules SET next_at = ? WHERE name = ?", ledger.Millis{Time: &next}, name)
}

func (s *Scheduler) alter(ctx context.Context, name, event string, change func(*ledger.Tx, Status) error) error {
	return s.update(ctx, func(tx *ledger.Tx) error {
		status, err := find(tx, name)
		if err != nil {
			return err
		}
		return errors.Join(change(tx, status), tx.Record(nil, event, map[string]string{"name": name}))
	})
}

// Pause stops a schedule and drops its queued run. A purchase that has started goes on.
func (s *Scheduler) Pause(ctx context.Context, name string) error {
	return s.alter(ctx, name, "schedule_paused", func(tx *ledger.Tx, _ Status) error {
		return errors.Join(setNext(tx, name, time.Time{}),
			tx.Exec("UPDATE schedule_runs SET state = ?, next_at = NULL WHERE state = ? AND schedule = ?", Dropped, Queued, name))
	})
}

// Resume starts a paused schedule again from its next time.
func (s *Scheduler) Resume(ctx context.Context, name string) error {
	return s.alter(ctx, name, "schedule_resumed", func(tx *ledger.Tx, status Status) error {
		next, err := status.nextAfter(tx.Now())
		if err != nil || !status.Paused {
			return err
		}
		return setNext(tx, name, next)
	})
}

// Remove deletes a schedule and its runs. Its purchases stay in the ledger.
func (s *Scheduler) Remove(ctx context.Context, name string) error {
	return s.alter(ctx, name, "schedule_removed", func(tx *ledger.Tx, _ Status) error {
		return errors.Join(tx.Exec("DELETE FROM schedules WHERE name = ?", name), tx.Exec("DELETE FROM schedule_runs WHERE schedule = ?", name))
	})
}
