// Package protocol builds, parses and verifies Souk's Nostr events: profile,
// listing, endpoint message, quote, review and rank assertion.
//
// It does no I/O and reads no clock. Builders return unsigned events unless
// they take a secret key. Parsers trust an event's id and signature, which
// CheckEvent verifies, and nothing else about it. docs/protocol.md describes
// the formats.
package protocol
