package ledger

import (
	"context"
	"time"
)

// These methods are the sdk.Store of a pod.

// PutOutbox keeps an event until the relays have taken it.
func (l *Ledger) PutOutbox(ctx context.Context, id string, entry []byte) error {
	return l.Update(ctx, func(tx *Tx) error { return tx.PutOutbox(id, entry) })
}

// PutOutbox keeps an event together with the change that it tells of.
func (tx *Tx) PutOutbox(id string, entry []byte) error {
	return tx.Exec("INSERT OR REPLACE INTO outbox VALUES (?, ?)", id, entry)
}

// DeleteOutbox forgets a delivered event.
func (l *Ledger) DeleteOutbox(ctx context.Context, id string) error {
	return l.Update(ctx, func(tx *Tx) error { return tx.Exec("DELETE FROM outbox WHERE id = ?", id) })
}

// ListOutbox returns the events still to deliver.
func (l *Ledger) ListOutbox(ctx context.Context) (map[string][]byte, error) {
	return Read(ctx, l, func(tx *Tx) (map[string][]byte, error) {
		var id string
		var entry []byte
		entries := map[string][]byte{}
		return entries, tx.Each([]any{&id, &entry}, func() error { entries[id] = entry; return nil }, "SELECT id, entry FROM outbox")
	})
}

// MarkSeen reports whether a message is new, and remembers it until a time.
func (l *Ledger) MarkSeen(ctx context.Context, id string, until time.Time) (first bool, err error) {
	err = l.Update(ctx, func(tx *Tx) error {
		return orZero(tx.Get([]any{&first}, "INSERT OR IGNORE INTO seen_messages VALUES (?, ?) RETURNING 1", id, until.UnixMilli()))
	})
	return first && err == nil, err
}

// Pin returns the first key that a relay's indexer showed. An empty key only asks.
func (l *Ledger) Pin(ctx context.Context, relayURL, key string) (pinned string, err error) {
	err = l.Update(ctx, func(tx *Tx) error {
		if err := tx.Exec("INSERT OR IGNORE INTO indexer_keys SELECT ?1, ?2 WHERE ?2 != ''", relayURL, key); err != nil {
			return err
		}
		return orZero(tx.Get([]any{&pinned}, "SELECT pubkey FROM indexer_keys WHERE relay = ?", relayURL))
	})
	return pinned, err
}

// Unpin forgets a relay's key, so that the next one it shows is believed.
func (l *Ledger) Unpin(ctx context.Context, relayURL string) error {
	return l.Update(ctx, func(tx *Tx) error {
		var key string
		if err := tx.Get([]any{&key}, "DELETE FROM indexer_keys WHERE relay = ? RETURNING pubkey", relayURL); err != nil {
			return err
		}
		return tx.Record(nil, "indexer_unpinned", map[string]string{"relay": relayURL, "pubkey": key})
	})
}
