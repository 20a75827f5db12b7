package store

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"
)

func clockAt(seconds int64) func() time.Time {
	return func() time.Time { return time.Unix(seconds, 0) }
}

// randomLog crowds a few authors, addresses and seconds, so that every op bears on later ones.
func randomLog(t testing.TB, random *rand.Rand, length int) (log [][]byte) {
	authors := []string{digest("a"), digest("b"), digest("c")}
	ids := []string{digest("none")}
	for number := range length {
		now := nostr.Timestamp(1000 + number + random.IntN(5)) // nodes' clocks differ
		entry := Entry{Mark: Mark{byte(number)}, time: now, maxAddresses: 2 + random.IntN(2)}
		for range random.IntN(8) {
			pubkey, earlier, d := authors[random.IntN(len(authors))], ids[max(0, len(ids)-1-random.IntN(12))], fmt.Sprint(random.IntN(5))
			event := &nostr.Event{ID: digest(fmt.Sprint(len(ids))), PubKey: pubkey, Sig: pubkey + pubkey, CreatedAt: now - nostr.Timestamp(random.IntN(4))}
			op := Op{what: addEvent}
			switch roll := random.IntN(20); {
			case roll < 9:
				event.Kind, event.Tags = 31990, nostr.Tags{{"d", d}}
			case roll < 11:
				event.Kind, event.Tags = 5, nostr.Tags{{"e", earlier}, {"a", "31990:" + pubkey + ":" + d}}
			case roll < 14:
				id, _ := ParseID(earlier)
				op = Op{what: expireEvent, id: id}
			case roll < 15:
				op = Op{what: setRule, set: BannedKeys, subject: pubkey, note: "spam"}
			case roll < 16:
				op = Op{what: setRule, set: BannedEvents, subject: earlier}
			case roll < 19:
				op = Op{what: clearRule, set: BannedKeys, subject: pubkey}
			default:
				op = Op{what: settleRules}
			}
			if op.what == addEvent {
				var err error
				op.event.Record, err = NewRecord(event, nostr.Timestamp(random.IntN(2))*(now+nostr.Timestamp(random.IntN(6))))
				require.NoError(t, err)
				ids = append(ids, event.ID)
			}
			entry.Ops = append(entry.Ops, op)
		}
		log = append(log, entry.Encode())
	}
	return log
}

func decoded(t testing.TB, s *Store, log [][]byte) (entries []*Entry) {
	for i, data := range log {
		entry, err := s.DecodeEntry(data)
		require.NoError(t, err)
		entry.Number = uint64(i + 1)
		entries = append(entries, entry)
	}
	return entries
}

func dumped(t testing.TB, s *Store) (all []byte) {
	view := s.View()
	defer view.Close()
	require.NoError(t, view.Dump(t.Context(), func(chunk []byte) error {
		all = append(all, chunk...)
		return nil
	}))
	return all
}

func TestReplicasEndTheSameWhateverTheirClocksLimitsAndInterruptions(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		log := randomLog(t, random, 60)
		steady := openWith(t, t.TempDir(), Options{Log: noLog{}, Now: clockAt(1)})
		require.NoError(t, steady.Join(t.Context(), "log"))
		require.NoError(t, steady.Apply(t.Context(), decoded(t, steady, log)))
		view := steady.View()
		require.NotEmpty(t, found(t, view, nostr.Filter{}))
		view.Close()

		options := Options{Log: noLog{}, Now: clockAt(1e9), MaxAddresses: 1}
		troubled := openWith(t, t.TempDir(), options)
		require.NoError(t, troubled.Join(t.Context(), "log"))
		for _, upTo := range []int{15, 30, 45} {
			// It gets partway into an entry, or does an op's work on rules without noting that, and moves through a backup.
			entries := decoded(t, troubled, log)
			require.NoError(t, troubled.Apply(t.Context(), entries[:upTo]))
			steps, err := troubled.stepsOf(entries)
			require.NoError(t, err)
			for _, at := range steps[:1+random.IntN(6)] {
				if at.touchesRules() {
					require.NoError(t, troubled.applyToRules(t.Context(), at))
					break
				}
				require.NoError(t, troubled.run(t.Context(), func(b *batch) error { return b.walk([]step{at}) }))
			}
			dir, dump := t.TempDir(), dumped(t, troubled)
			require.NoError(t, Load(dir, func() (chunk []byte, err error) {
				if chunk, dump = dump, nil; chunk == nil {
					err = io.EOF
				}
				return chunk, err
			}))
			troubled = openWith(t, dir, options)
		}
		require.NoError(t, troubled.Apply(t.Context(), decoded(t, troubled, log)))
		require.True(t, bytes.Equal(dumped(t, steady), dumped(t, troubled)), "seed %d", seed)
	}
}

func TestAReplicaWithoutRoomWaitsAndPassesNothingOver(t *testing.T) {
	s := openWith(t, t.TempDir(), Options{Log: noLog{}, MinFreeDisk: math.MaxUint64, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, s.Join(t.Context(), "log"))
	before := dumped(t, s)
	require.ErrorIs(t, s.Apply(t.Context(), decoded(t, s, randomLog(t, rand.New(rand.NewPCG(1, 0)), 5))), ErrDiskFull)
	require.Equal(t, before, dumped(t, s))
}

func TestAReplicaOpenedAloneDoesNotChange(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	require.NoError(t, s.Join(t.Context(), "log"))
	require.NoError(t, s.Close())

	s = open(t, dir)
	require.ErrorIs(t, s.EventStore().SaveEvent(t.Context(), unsigned(1, 1)), ErrReplica)
	require.ErrorIs(t, s.SetRule(t.Context(), BannedKeys, author, ""), ErrReplica)
	require.NoError(t, s.Join(t.Context(), ""))
	require.NoError(t, s.Close())
	add(t, open(t, dir), unsigned(1, 1))
}

func FuzzDecodeEntry(f *testing.F) {
	for _, data := range randomLog(f, rand.New(rand.NewPCG(0, 0)), 8) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Store
		if entry, err := s.DecodeEntry(data); err == nil {
			again, err := s.DecodeEntry(entry.Encode())
			require.NoError(t, err)
			require.Equal(t, entry.Encode(), again.Encode())
		}
	})
}
