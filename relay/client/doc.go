// Package client talks to Nostr relays that may be slow, broken or hostile.
//
// Every event it returns has a right id and signature and matches the filter
// that was asked; anything else a relay sends is dropped. Publishing succeeds
// only on the relay's OK. What a relay can make the client hold in memory is
// bounded. A [Relay] keeps one connection, reopens it when needed and answers
// NIP-42 challenges; a [Pool] asks several at once and does not let one of them
// hold up the rest.
package client
