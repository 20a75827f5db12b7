package lightningtest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// An invoice here only looks like BOLT 11: it is the prefix, then a checksum and JSON in hex.
const (
	invoicePrefix = "lnbcrt1"
	checksumSize  = 4
)

type encodedInvoice struct {
	Network, Payee, Hash, Memo string
	Amount                     protocol.Msat
	CreatedAt, ExpiresAt       int64
	TimeLock                   uint32
}

// Encode writes an invoice with any terms, as a dishonest payee could. Its payee rejects a payment of it.
func (n *Network) Encode(terms lightning.Terms) string {
	body, _ := json.Marshal(encodedInvoice{ // strings and integers always marshal
		Network: n.name, Payee: terms.Payee, Hash: terms.Hash.String(), Memo: terms.Memo, Amount: terms.Amount,
		CreatedAt: terms.CreatedAt.Unix(), ExpiresAt: terms.ExpiresAt.Unix(), TimeLock: terms.TimeLock,
	})
	return invoicePrefix + hex.EncodeToString(append(checksum(body), body...))
}

// DecodeInvoice implements lightning.Payer.
func (n *Node) DecodeInvoice(text string) (lightning.Terms, error) {
	digits, prefixed := strings.CutPrefix(strings.ToLower(text), invoicePrefix)
	raw, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(raw) < checksumSize || string(raw[:checksumSize]) != string(checksum(raw[checksumSize:])) {
		return lightning.Terms{}, errors.New("not a valid Lightning invoice")
	}
	var invoice encodedInvoice
	if err := json.Unmarshal(raw[checksumSize:], &invoice); err != nil {
		return lightning.Terms{}, err
	}
	if invoice.Network != n.net.name {
		return lightning.Terms{}, fmt.Errorf("the invoice is for %s, but the node is on %s", invoice.Network, n.net.name)
	}
	hash, err := protocol.ParseHash(invoice.Hash)
	return lightning.Terms{
		Payee: invoice.Payee, Hash: hash, Amount: invoice.Amount, Memo: invoice.Memo, TimeLock: invoice.TimeLock,
		CreatedAt: time.Unix(invoice.CreatedAt, 0), ExpiresAt: time.Unix(invoice.ExpiresAt, 0),
	}, err
}

func checksum(body []byte) []byte {
	sum := sha256.Sum256(body)
	return sum[:checksumSize]
}
