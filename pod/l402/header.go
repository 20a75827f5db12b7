package l402

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/souk-market/souk/protocol"
)

const maxMacaroonLength = 8 << 10

// Challenge asks for a payment.
type Challenge struct {
	Macaroon string // in base64
	Invoice  string
}

// Header is the value of WWW-Authenticate. The stock clients' parsers agree on this form alone.
func (c Challenge) Header() string {
	return fmt.Sprintf(`L402 macaroon="%s", invoice="%s", version="0", token="%[1]s"`, c.Macaroon, c.Invoice)
}

var (
	// element is a scheme's name, or a parameter with its value quoted or bare.
	element = regexp.MustCompile(`([^\s,="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)
	// sendable admits what can go back in an Authorization header: a token need not be a macaroon.
	sendable = regexp.MustCompile(`^[\w+/=.~-]+$`)
)

// ParseChallenge finds the challenge among a 402 reply's headers, each of which may list several.
func ParseChallenge(header http.Header) (Challenge, error) {
	for _, value := range header.Values("WWW-Authenticate") {
		var challenge Challenge
		var ours bool
		for _, match := range element.FindAllStringSubmatch(value, -1) {
			switch name, text := strings.ToLower(match[1]), match[3]+match[4]; {
			case match[2] == "":
				challenge, ours = Challenge{}, isScheme(name)
			case name == "macaroon" || name == "token":
				challenge.Macaroon = text
			case name == "invoice":
				challenge.Invoice = text
			}
			if ours && challenge.Invoice != "" && len(challenge.Macaroon) <= maxMacaroonLength && sendable.MatchString(challenge.Macaroon) {
				return challenge, nil
			}
		}
	}
	return Challenge{}, errors.New("the reply has no L402 challenge with a macaroon and an invoice")
}

// Token shows that a challenge was paid.
type Token struct {
	Macaroon string // in base64
	Preimage protocol.Preimage
}

// Header is the value of Authorization.
func (t Token) Header() string { return "L402 " + t.Macaroon + ":" + t.Preimage.Hex() }

// ErrNoToken says that a request does not claim to have paid.
var ErrNoToken = errors.New("the request has no L402 token")

// ParseToken finds the token among a request's headers.
func ParseToken(header http.Header) (Token, error) {
	for _, value := range header.Values("Authorization") {
		scheme, credential, _ := strings.Cut(strings.TrimSpace(value), " ")
		if !isScheme(scheme) {
			continue
		}
		// A proxy may have joined the LSAT and the L402 header with a comma.
		macaroons, rest, _ := strings.Cut(strings.TrimSpace(credential), ":")
		secret, _, _ := strings.Cut(rest, ",")
		first, _, _ := strings.Cut(macaroons, ",")
		preimage, err := protocol.ParsePreimage(strings.TrimSpace(secret))
		if err != nil || first == "" || len(first) > maxMacaroonLength {
			return Token{}, errors.New("the token is not <macaroon in base64>:<preimage in hex>")
		}
		return Token{Macaroon: first, Preimage: preimage}, nil
	}
	return Token{}, ErrNoToken
}

// isScheme accepts L402 and its older name.
func isScheme(name string) bool {
	return strings.EqualFold(name, "L402") || strings.EqualFold(name, "LSAT")
}
