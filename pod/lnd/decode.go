package lnd

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/btcsuite/btcd/chaincfg"
	"github.com/lightningnetwork/lnd/zpay32"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

var networks = map[string]*chaincfg.Params{
	"mainnet":  &chaincfg.MainNetParams,
	"testnet":  &chaincfg.TestNet3Params,
	"testnet4": &chaincfg.TestNet4Params,
	"signet":   &chaincfg.SigNetParams,
	"regtest":  &chaincfg.RegressionNetParams,
	"simnet":   &chaincfg.SimNetParams,
}

// DecodeInvoice implements lightning.Payer. It calls the node only to learn
// its network, and only if Info has never succeeded.
func (n *Node) DecodeInvoice(invoice string) (lightning.Terms, error) {
	if n.network.Load() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		if _, err := n.Info(ctx); err != nil {
			return lightning.Terms{}, err
		}
	}
	return decode(invoice, *n.network.Load())
}

func decode(text, network string) (lightning.Terms, error) {
	params, known := networks[network]
	if !known {
		return lightning.Terms{}, fmt.Errorf("lnd is on %q, a network that Souk does not know", network)
	}
	invoice, err := zpay32.Decode(text, params)
	if err != nil {
		return lightning.Terms{}, fmt.Errorf("not a valid Lightning invoice for %s, the node's network: %w", network, err)
	}
	terms := lightning.Terms{
		Payee:     hex.EncodeToString(invoice.Destination.SerializeCompressed()),
		Hash:      *invoice.PaymentHash,
		CreatedAt: invoice.Timestamp,
		ExpiresAt: invoice.Timestamp.Add(invoice.Expiry()),
		// Cutting off the high bits would let a huge time lock pass as a small one.
		TimeLock: uint32(min(invoice.MinFinalCLTVExpiry(), math.MaxUint32)),
	}
	if invoice.MilliSat != nil {
		if uint64(*invoice.MilliSat) > uint64(protocol.MaxAmount) {
			return lightning.Terms{}, errors.New("the invoice asks for more bitcoin than exists")
		}
		terms.Amount = protocol.Msat(*invoice.MilliSat)
	}
	if invoice.Description != nil {
		terms.Memo = *invoice.Description
	}
	return terms, nil
}
