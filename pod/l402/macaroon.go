// Package l402 is the HTTP side of a paid job: challenges, tokens, the
// macaroons inside them, and the headers and bodies that pods add. It does no I/O.
package l402

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"gopkg.in/macaroon.v2"

	"github.com/souk-market/souk/protocol"
)

// ErrOtherRequest says that a token is genuine, but was bought for another request.
var ErrOtherRequest = errors.New("the token is for another request")

// Request is what a macaroon is bound to, besides its job and payment.
type Request struct {
	Method   string
	Path     string
	BodyHash protocol.Hash
}

// Identifier is a macaroon's id, in the layout that stock clients decode.
type Identifier struct {
	Version     uint16
	PaymentHash protocol.Hash
	TokenID     protocol.Hash
}

// Mint makes and checks one seller's macaroons.
type Mint struct{ RootKey [32]byte }

// Issue returns a macaroon in base64, and its token id.
func (m Mint) Issue(jobID string, paymentHash protocol.Hash, request Request) (encoded, tokenID string, err error) {
	identifier := Identifier{PaymentHash: paymentHash}
	rand.Read(identifier.TokenID[:])
	id, _ := binary.Append(nil, binary.BigEndian, identifier)
	issued, err := macaroon.New(m.RootKey[:], id, "souk", macaroon.V2)
	if err != nil {
		return "", "", err
	}
	for _, caveat := range []string{"job=" + jobID, "method=" + request.Method, "path=" + request.Path, "body=" + request.BodyHash.String()} {
		if err := issued.AddFirstPartyCaveat([]byte(caveat)); err != nil {
			return "", "", err
		}
	}
	raw, err := issued.MarshalBinary()
	return base64.StdEncoding.EncodeToString(raw), identifier.TokenID.String(), err
}

// Redeem returns the job that a token opens for this request.
func (m Mint) Redeem(token Token, request Request) (jobID string, err error) {
	presented, identifier, err := decode(token.Macaroon)
	if err != nil {
		return "", err
	}
	caveats, err := presented.VerifySignature(m.RootKey[:], nil)
	if err != nil || len(caveats) == 0 {
		return "", errors.New("the macaroon was not issued here")
	}
	if token.Preimage.Hash() != identifier.PaymentHash {
		return "", errors.New("the preimage is not that of the macaroon's payment")
	}
	// A holder can only append caveats, so the first is ours, and every one must hold.
	jobID = strings.TrimPrefix(caveats[0], "job=")
	facts := map[string]string{"job": jobID, "method": request.Method, "path": request.Path, "body": request.BodyHash.String()}
	for _, caveat := range caveats {
		name, value, _ := strings.Cut(caveat, "=")
		// L402 has a verifier skip caveats it does not know, such as the clients' own "preimage".
		if fact, known := facts[name]; known && fact != value {
			return "", ErrOtherRequest
		}
	}
	return jobID, nil
}

// Identify reads a macaroon's id without checking its signature.
func Identify(encoded string) (Identifier, error) {
	_, identifier, err := decode(encoded)
	return identifier, err
}

func decode(encoded string) (*macaroon.Macaroon, Identifier, error) {
	decoded := new(macaroon.Macaroon)
	raw, err := macaroon.Base64Decode([]byte(encoded))
	if err != nil || decoded.UnmarshalBinary(raw) != nil {
		return nil, Identifier{}, errors.New("the token holds no macaroon")
	}
	var identifier Identifier
	size, err := binary.Decode(decoded.Id(), binary.BigEndian, &identifier)
	if err != nil || size != len(decoded.Id()) || identifier.Version != 0 {
		return nil, Identifier{}, fmt.Errorf("the macaroon's id is not the %d bytes of version 0", binary.Size(identifier))
	}
	return decoded, identifier, nil
}
