package lnd

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lightningnetwork/lnd/lnrpc"
	"google.golang.org/protobuf/proto"
	"gopkg.in/macaroon.v2"
)

// calls lists all that Node asks of lnd, each with the broad permission that also allows it.
var calls = map[string]string{
	"/lnrpc.Lightning/GetInfo":                     "info:read",
	"/lnrpc.Lightning/QueryRoutes":                 "info:read",
	"/lnrpc.Lightning/ListChannels":                "offchain:read",
	"/lnrpc.Lightning/LookupInvoice":               "invoices:read",
	"/invoicesrpc.Invoices/SubscribeSingleInvoice": "invoices:read",
	"/invoicesrpc.Invoices/AddHoldInvoice":         "invoices:write",
	"/invoicesrpc.Invoices/SettleInvoice":          "invoices:write",
	"/invoicesrpc.Invoices/CancelInvoice":          "invoices:write",
	"/routerrpc.Router/SendPaymentV2":              "offchain:write",
	"/routerrpc.Router/TrackPaymentV2":             "offchain:read",
}

// macaroonIDVersion is the first byte of an identifier that lists permissions.
const macaroonIDVersion = 3

// Scope compares what a macaroon allows with what a pod needs.
type Scope struct {
	Excess  []string // permissions that allow more, such as "onchain:write"
	Missing []string // calls that it does not allow
	CanBake bool     // it can make other macaroons, and so do anything
	// RootKeyID revokes it, and all that share the ID, through `lncli deletemacaroonid`.
	RootKeyID string
}

// Inspect reads a macaroon's permissions without asking the node.
func Inspect(raw []byte) (Scope, error) {
	var parsed macaroon.Macaroon
	var id lnrpc.MacaroonId
	if parsed.UnmarshalBinary(raw) != nil || len(parsed.Id()) == 0 || parsed.Id()[0] != macaroonIDVersion ||
		proto.Unmarshal(parsed.Id()[1:], &id) != nil {
		return Scope{}, errors.New("not an lnd macaroon; use a binary file such as admin.macaroon, found under data/chain/bitcoin in lnd's directory")
	}
	scope := Scope{RootKeyID: string(id.StorageId)}
	granted := map[string]bool{}
	for _, op := range id.Ops {
		for _, action := range op.Actions {
			permission := op.Entity + ":" + action
			granted[permission] = true
			if op.Entity != "uri" || calls[action] == "" {
				scope.Excess = append(scope.Excess, permission)
			}
		}
	}
	for _, call := range callNames() {
		if !granted["uri:"+call] && !granted[calls[call]] {
			scope.Missing = append(scope.Missing, call)
		}
	}
	scope.CanBake = granted["macaroon:generate"] || granted["uri:/lnrpc.Lightning/BakeMacaroon"]
	return scope, nil
}

// Bake returns the credentials with a macaroon that allows exactly the calls
// that Node makes: no on-chain send, no channel change, no further baking.
//
// A macaroon that is already so is kept, without asking the node. One that is
// wider or narrower and cannot bake is refused.
func Bake(ctx context.Context, given Credentials) (Credentials, error) {
	scope, err := Inspect(given.Macaroon)
	switch {
	case err != nil:
		return Credentials{}, err
	case scope.CanBake:
		return bake(ctx, given)
	case len(scope.Missing) > 0:
		return Credentials{}, unfit("does not allow", scope.Missing)
	case len(scope.Excess) > 0:
		return Credentials{}, unfit("allows more than a pod needs:", scope.Excess)
	default:
		return given, nil
	}
}

func unfit(fault string, permissions []string) error {
	return fmt.Errorf("the lnd macaroon %s %s; give admin.macaroon, from which a narrow one is made, or make one with `%s`",
		fault, strings.Join(permissions, ", "), BakeCommand())
}

func bake(ctx context.Context, admin Credentials) (Credentials, error) {
	node, err := Dial(admin)
	if err != nil {
		return Credentials{}, err
	}
	defer node.Close()
	// A root key of its own lets the owner revoke this macaroon and no other.
	request := &lnrpc.BakeMacaroonRequest{RootKeyId: 1<<20 + rand.Uint64N(1<<40)}
	for _, call := range callNames() {
		request.Permissions = append(request.Permissions, &lnrpc.MacaroonPermission{Entity: "uri", Action: call})
	}
	baked, err := node.main.BakeMacaroon(ctx, request)
	if err != nil {
		return Credentials{}, node.explain(ctx, "bake a macaroon", err)
	}
	narrow, err := hex.DecodeString(baked.Macaroon)
	return Credentials{Address: admin.Address, Cert: admin.Cert, Macaroon: narrow}, err
}

// BakeCommand is the command with which an owner makes the pod's macaroon by hand.
func BakeCommand() string {
	return "lncli bakemacaroon --save_to souk.macaroon uri:" + strings.Join(callNames(), " uri:")
}

func callNames() []string { return slices.Sorted(maps.Keys(calls)) }
