package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/nbd-wtf/go-nostr"
)

const (
	maxQueuedJobs = 1024
	memTableBytes = 8 << 20
	// Badger refuses a transaction that exceeds 15% of a memtable, in bytes or in entries of about keyBytes.
	maxBatchBytes = memTableBytes / 8
	keyBytes      = 100
	entryOverhead = 12
)

// Refusal is the reason an event or a filter was turned down, worded as NIP-01 asks: a prefix, a colon and a sentence.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Prefix is the machine-readable word before the colon.
func (r Refusal) Prefix() string {
	prefix, _, _ := strings.Cut(string(r), ":")
	return prefix
}

// Is makes a superseded event a kind of duplicate.
func (r Refusal) Is(target error) bool { return r == ErrSuperseded && target == ErrDuplicate }

// Why the store may turn an event down.
const (
	ErrDuplicate  Refusal = "duplicate: already have this event"
	ErrSuperseded Refusal = "duplicate: a newer version has replaced this event"
	ErrDeleted    Refusal = "blocked: this event was deleted at its owner's request"
	ErrBanned     Refusal = "blocked: the operator has banned this event or its author"
	ErrExpired    Refusal = "invalid: this event has expired"
	ErrDiskFull   Refusal = "error: the relay's disk is full"
	ErrClosed     Refusal = "error: the relay is shutting down"
)

// Prepared is an event ready to be written.
type Prepared struct {
	Record Record
	digest []byte
}

// Prepare does all the work on an event that need not hold up the writer, the follower's digest included.
func (s *Store) Prepare(event *nostr.Event) (Prepared, error) {
	now := s.now()
	var expires nostr.Timestamp
	if tag := event.Tags.Find("expiration"); tag != nil {
		at, err := strconv.ParseInt(tag[1], 10, 64)
		if err != nil {
			return Prepared{}, Refusal("invalid: the expiration tag must hold a Unix time in seconds")
		}
		if expires = nostr.Timestamp(at); expires <= now {
			return Prepared{}, ErrExpired
		}
	}
	if lifetime := s.opts.GiftWrapLifetime; lifetime > 0 && IsGiftWrap(event.Kind) {
		if last := now + nostr.Timestamp(lifetime.Seconds()); expires == 0 || last < expires {
			expires = last
		}
	}
	record, err := NewRecord(event, expires)
	if err != nil {
		return Prepared{}, err
	}
	return Prepared{Record: record, digest: s.digest(event)}, nil
}

// Submit queues an event and calls done with nil once it is on disk, or with the reason it is not.
// Events take effect in the order submitted. done runs on the writer and must not block.
func (s *Store) Submit(p Prepared, done func(error)) {
	if s.opts.Log != nil {
		s.opts.Log.Append(Op{what: addEvent, event: p}, done)
		return
	}
	s.enqueue(job{func(b *batch) error { return b.add(p) }, done})
}

// job is one indivisible change. If apply returns a Refusal it has written nothing.
type job struct {
	apply func(*batch) error
	done  func(error)
}

func (s *Store) enqueue(j job) {
	s.intake.RLock()
	defer s.intake.RUnlock()
	if s.closed {
		j.done(ErrClosed)
		return
	}
	s.jobs <- j
}

// run applies a change and waits until it is on disk.
func (s *Store) run(ctx context.Context, apply func(*batch) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result := make(chan error, 1)
	s.enqueue(job{apply, func(err error) { result <- err }})
	return <-result
}

// betweenBatches runs f on the writer, when all that is committed has been passed on.
func (s *Store) betweenBatches(f func(*batch)) error {
	var writer *batch
	result := make(chan error, 1)
	s.enqueue(job{func(b *batch) error { writer = b; return nil }, func(err error) {
		if err == nil {
			f(writer)
		}
		result <- err
	}})
	return <-result
}

// write is the writer. Whatever queued up during one sync goes into the next.
func (s *Store) write(segments map[uint32]usage) {
	defer close(s.writerDone)
	b := &batch{freeDisk: math.MaxUint64, maxAddresses: s.opts.MaxAddresses, counts: map[list]int{}}
	b.tail = tail{usage: segments, head: newest(segments), touched: map[uint32]bool{}, retired: map[uint32]uint64{}}
	b.begin(s)
	defer func() { b.Close() }()
	for j := range s.jobs {
		s.linger()
		b.now = s.now()
		b.measureDisk()
		b.take(j)
		for range len(s.jobs) {
			b.take(<-s.jobs)
		}
		b.commit()
	}
}

// batch is the transaction being filled.
type batch struct {
	*View
	tail
	size     int
	counts   map[list]int // of addressable events, as far as the batch has needed them
	changes  []change
	outcomes []outcome

	// In a replica, these two are those of the log's entry. Otherwise logTime is zero.
	logTime      nostr.Timestamp
	maxAddresses int

	freeDisk      uint64
	digestsMarked bool
	// failure is a storage error. What reached the disk is then unknown, so the writer takes no more.
	failure error
}

// change is an event's arrival, its departure, or its move within the journal.
type change struct {
	what   int
	record Record
	at     pointer // where it now lies
	digest []byte
}

const (
	added = iota
	removed
	moved
)

type outcome struct {
	done func(error)
	err  error
}

func (b *batch) begin(s *Store) {
	b.View = s.view(true)
	clear(b.changes)
	clear(b.outcomes)
	clear(b.touched)
	clear(b.counts)
	b.pending = b.pending[:0]
	b.size, b.changes, b.outcomes = 0, b.changes[:0], b.outcomes[:0]
}

func (b *batch) take(j job) {
	var err error
	if b.failure == nil {
		err = j.apply(b)
	}
	if _, refused := errors.AsType[Refusal](err); !refused {
		b.fail(err)
	}
	b.outcomes = append(b.outcomes, outcome{j.done, err})
}

func (b *batch) fail(err error) {
	if err != nil && b.failure == nil {
		b.failure = fmt.Errorf("write to the store: %w", err)
		b.store.failed.Store(true)
		b.store.opts.Logger.Error("storage failed; events are refused until the relay is restarted", "error", err)
	}
}

// reserve commits early if that many more bytes would not fit.
func (b *batch) reserve(bytes int) {
	if b.size > 0 && b.size+bytes > maxBatchBytes || len(b.pending) > maxPendingBytes {
		b.commit()
	}
}

func (b *batch) set(key, value []byte) { b.setEntry(badger.NewEntry(key, value)) }

func (b *batch) setEntry(e *badger.Entry) {
	b.size += max(keyBytes, len(e.Key)+len(e.Value)+entryOverhead)
	b.fail(b.txn.SetEntry(e))
}

func (b *batch) delete(key []byte) {
	b.size += keyBytes
	b.fail(b.txn.Delete(key))
}

// read is get, with an error left to fail the batch.
func (b *batch) read(key []byte) []byte {
	value, err := b.get(key)
	b.fail(err)
	return value
}

// commit syncs the batch, shows it to readers, subscribers and the follower, and only then acknowledges it.
func (b *batch) commit() {
	s := b.store
	version := b.version + 1
	if b.size > 0 && b.failure == nil {
		b.writeJournal()
	}
	if b.size > 0 && b.failure == nil {
		b.fail(b.txn.CommitAt(version, nil))
	}
	b.Close()
	if b.size > 0 && b.failure == nil {
		s.cache.apply(version, b.changes, &s.journal)
		s.snapshots.advance(version)
		s.db.SetDiscardTs(s.snapshots.oldest())
		for _, c := range b.changes {
			if c.what == added && s.opts.Announce != nil {
				s.opts.Announce(version, c.record)
			}
			s.feed.pass(c)
		}
	}
	for _, o := range b.outcomes {
		if b.failure != nil {
			o.err = b.failure
		}
		o.done(o.err)
	}
	b.begin(s)
}

func (b *batch) noteKind(kind uint16) {
	kinds := *b.store.kinds.Load()
	if at, found := slices.BinarySearch(kinds, kind); !found {
		b.set(key(kindSpace, bigEndian.AppendUint16(nil, kind)), nil)
		kinds = slices.Insert(slices.Clone(kinds), at, kind)
		b.store.kinds.Store(&kinds)
	}
}
