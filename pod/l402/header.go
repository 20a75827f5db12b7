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

var parameter = regexp.MustCompile(`(\w+)\s*=\s*"?([\w+/=-]+)`)

// ParseChallenge finds the challenge among a 402 reply's headers.
func ParseChallenge(header http.Header) (Challenge, error) {
	for _, value := range header.Values("WWW-Authenticate") {
		parameters, found := cutScheme(value)
		if !found {
			continue
		}
		var challenge Challenge
		for _, match := range parameter.FindAllStringSubmatch(parameters, -1) {
			switch strings.ToLower(match[1]) {
			case "macaroon", "token":
				challenge.Macaroon = match[2]
			case "invoice":
				challenge.Invoice = match[2]
			}
		}
		if challenge.Invoice != "" && challenge.Macaroon != "" && len(challenge.Macaroon) <= maxMacaroonLength {
			return challenge, nil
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
		credential, found := cutScheme(value)
		if !found {
			continue
		}
		// A proxy may have joined the LSAT and the L402 header with a comma.
		macaroons, rest, _ := strings.Cut(credential, ":")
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

// cutScheme accepts L402 and its older name.
func cutScheme(value string) (rest string, found bool) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(value), " ")
	return strings.TrimSpace(rest), strings.EqualFold(scheme, "L402") || strings.EqualFold(scheme, "LSAT")
}
