package relaybench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip42"

	"github.com/souk-market/souk/internal/bench/corpus"
	"github.com/souk-market/souk/internal/bench/wire"
	"github.com/souk-market/souk/protocol/protocoltest"
)

// Every reply is checked by its ids. One event in this many, and the first on
// each connection, is also parsed and verified, which costs as much as reading hundreds.
const verifyOneIn = 8192

var (
	errAuthRequired = errors.New("the relay wants authentication")
	errWrongAnswer  = errors.New("wrong answer")
)

// client is one connection that makes one request at a time.
type client struct {
	*wire.Conn
	requests    int64
	untilVerify int
}

type clients []*client

func dial(ctx context.Context, url string, count, bufferSize int) (clients, error) {
	var all clients
	for range count {
		conn, err := wire.Dial(ctx, url, bufferSize)
		if err != nil {
			all.close()
			return nil, fmt.Errorf("with %d connections open: %w", len(all), err)
		}
		all = append(all, &client{Conn: conn})
	}
	return all, nil
}

func (all clients) close() {
	for _, c := range all {
		c.Close()
	}
}

// ask runs a query and checks the answer.
func (c *client) ask(query corpus.Query) error {
	c.Expect(query.Size + query.Want.Count*len(`["EVENT","q1",]`))
	got, err := c.fetch(query.Filter)
	if err == nil && got != query.Want {
		return fmt.Errorf("%w to %.120s: %d events, not the %d expected ones", errWrongAnswer, query.Filter, got.Count, query.Want.Count)
	}
	return err
}

// fetch uses a new subscription id each time, as some relays let CLOSE overtake or trail REQ.
func (c *client) fetch(filter []byte) (corpus.Tally, error) {
	c.requests++
	id := strconv.AppendInt([]byte("q"), c.requests, 36)
	got, err := c.subscribe(id, filter)
	if err == nil {
		c.Send([]byte(`["CLOSE","`), id, []byte(`"]`))
	}
	return got, err
}

// subscribe reads the stored events and leaves the subscription open.
func (c *client) subscribe(id, filter []byte) (corpus.Tally, error) {
	c.Send([]byte(`["REQ","`), id, []byte(`",`), filter, []byte(`]`))
	var got corpus.Tally
	for {
		message, err := c.Next()
		if err != nil {
			return got, err
		}
		if !bytes.Equal(message.Key, id) {
			continue
		}
		switch string(message.Type) {
		case "EVENT":
			got.Add(wire.ID(message.Rest))
			if err := c.spotCheck(message.Rest); err != nil {
				return got, err
			}
		case "EOSE":
			return got, nil
		default:
			if bytes.Contains(message.Rest, []byte("auth-required:")) {
				return got, errAuthRequired
			}
			return got, fmt.Errorf("the relay refused %.120s: %s", filter, message)
		}
	}
}

func (c *client) spotCheck(raw []byte) error {
	if c.untilVerify--; c.untilVerify > 0 {
		return nil
	}
	c.untilVerify = 1 + rand.IntN(2*verifyOneIn)
	var event nostr.Event
	const signatureDigits = 128
	if event.UnmarshalJSON(raw) == nil && event.ID == event.GetID() && len(event.Sig) == signatureDigits && nostr.IsValid32ByteHex(event.PubKey) {
		if valid, _ := event.CheckSignature(); valid {
			return nil
		}
	}
	return fmt.Errorf("%w: an event does not match its id or signature: %.200s", errWrongAnswer, raw)
}

// authenticate answers the relay's challenge.
func (c *client) authenticate(url string, key protocoltest.Key) error {
	event := nip42.CreateUnsignedAuthEvent(c.Challenge, key.Public, url)
	c.Send([]byte(`["AUTH",`), []byte(key.Sign(&event).String()), []byte(`]`))
	for {
		message, err := c.Next()
		switch {
		case err != nil:
			return err
		case string(message.Key) != event.ID:
		case accepted(message):
			return nil
		default:
			return fmt.Errorf("the relay refused authentication: %s", message)
		}
	}
}

func accepted(message wire.Message) bool {
	return string(message.Type) == "OK" && bytes.HasPrefix(message.Rest, []byte("true"))
}
