// Package lightning says what a pod needs from a Lightning node.
//
// It imports no node software: pod/lnd implements Node, and
// lightningtest holds the contract that every implementation passes.
package lightning

import (
	"context"
	"errors"
	"time"

	"github.com/souk-market/souk/protocol"
)

// Errors that state a fact about the node. Any other error means that the
// outcome of the call is unknown, and the caller must look it up.
var (
	ErrNotFound       = errors.New("the node does not know this payment hash")
	ErrHashInUse      = errors.New("the node already knows this payment hash")
	ErrAlreadySettled = errors.New("the invoice is already settled")
	ErrCancelled      = errors.New("the invoice is cancelled")
)

// Node is one Lightning node, as payee and as payer.
type Node interface {
	Payee
	Payer
	Info(ctx context.Context) (Info, error)
	Liquidity(ctx context.Context) (Liquidity, error)
}

// Payee takes money through hold invoices.
type Payee interface {
	// AddHoldInvoice returns a BOLT 11 invoice, with route hints for
	// unannounced channels, or ErrHashInUse.
	AddHoldInvoice(ctx context.Context, request InvoiceRequest) (string, error)
	// LookupInvoice returns ErrNotFound for a hash without an invoice.
	LookupInvoice(ctx context.Context, hash protocol.Hash) (Invoice, error)
	// AwaitInvoice returns the invoice as soon as it is not open, which may
	// be at once. It returns an error if the node goes away first.
	AwaitInvoice(ctx context.Context, hash protocol.Hash) (Invoice, error)
	// SettleInvoice takes a held payment. It may be repeated.
	// It returns ErrCancelled if it is too late, or the payment has gone back.
	// After a restart of the node, it waits for the payment's channel.
	SettleInvoice(ctx context.Context, preimage protocol.Preimage) error
	// CancelInvoice gives a held payment back, or closes an open invoice. It
	// may be repeated. It returns ErrAlreadySettled or ErrNotFound.
	CancelInvoice(ctx context.Context, hash protocol.Hash) error
}

// Payer pays invoices.
type Payer interface {
	// DecodeInvoice checks an invoice's signature and reads it without
	// calling the node. An invoice for another network is an error.
	DecodeInvoice(invoice string) (Terms, error)
	// Pay starts a payment and waits until it has succeeded or failed. The
	// payment outlives ctx. It returns ErrHashInUse if the hash is already
	// paid or in flight.
	Pay(ctx context.Context, request PaymentRequest) (Payment, error)
	// LookupPayment returns a payment's present state, or ErrNotFound.
	LookupPayment(ctx context.Context, hash protocol.Hash) (Payment, error)
	// AwaitPayment waits until a payment has succeeded or failed, or returns ErrNotFound.
	AwaitPayment(ctx context.Context, hash protocol.Hash) (Payment, error)
	// IsLost reports whether a payment is in flight in the node's books alone, and
	// provably can never be taken. False proves nothing. It may take seconds.
	IsLost(ctx context.Context, hash protocol.Hash) (bool, error)
	// EstimateFee finds a route to a node in the known graph, without probing.
	EstimateFee(ctx context.Context, payee string, amount protocol.Msat) (Route, error)
}

// Info describes a node and its view of the chain.
type Info struct {
	PubKey  string
	Network string // mainnet, testnet, signet, regtest or simnet
	Synced  bool   // with the chain, and ready for payments
	Height  uint32
}

// Liquidity is what the node's active channels can carry.
type Liquidity struct {
	Channels int
	Down     int // open channels that are not active
	Outbound protocol.Msat
	Inbound  protocol.Msat
}

// InvoiceRequest describes a hold invoice to create.
type InvoiceRequest struct {
	Hash     protocol.Hash
	Amount   protocol.Msat
	Memo     string
	Expiry   time.Duration // how long it can be paid
	TimeLock uint32        // blocks that the final hop demands
}

// InvoiceState is where a hold invoice stands.
type InvoiceState string

// A hold invoice goes from open to held to settled, or is cancelled on the way.
const (
	InvoiceOpen      InvoiceState = "open"
	InvoiceHeld      InvoiceState = "held"
	InvoiceSettled   InvoiceState = "settled"
	InvoiceCancelled InvoiceState = "cancelled"
)

// Invoice is the payee's view of a payment.
type Invoice struct {
	State   InvoiceState
	Encoded string // BOLT 11
	Memo    string
	Amount  protocol.Msat // asked for
	Paid    protocol.Msat // held or settled
}

// Terms are the contents of a BOLT 11 invoice.
type Terms struct {
	Payee     string
	Hash      protocol.Hash
	Amount    protocol.Msat // zero if the invoice names none
	Memo      string
	CreatedAt time.Time
	ExpiresAt time.Time
	TimeLock  uint32 // blocks that the final hop demands
}

// PaymentRequest describes a payment and its limits.
type PaymentRequest struct {
	Invoice     string
	MaxFee      protocol.Msat
	MaxTimeLock uint32        // blocks, over the whole route
	Timeout     time.Duration // for finding a route; a held payment waits longer
}

// PaymentState is where an outgoing payment stands.
type PaymentState string

// A payment is in flight until it succeeds or fails. One that a crash has lost stays so.
const (
	PaymentInFlight  PaymentState = "in_flight"
	PaymentSucceeded PaymentState = "succeeded"
	PaymentFailed    PaymentState = "failed"
)

// Payment is the payer's view of a payment.
type Payment struct {
	State    PaymentState
	Amount   protocol.Msat
	Fee      protocol.Msat
	Preimage protocol.Preimage // once it has succeeded
	// Rejected says that a failed payment reached the payee, who gave it back.
	Rejected bool
	Failure  string // why it failed, in words
}

// Route is an estimate for one payment.
type Route struct {
	Hops     int
	Fee      protocol.Msat
	TimeLock uint32 // blocks
}
