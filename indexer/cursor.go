package indexer

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"

	"github.com/souk-market/souk/indexer/catalog"
)

// ErrBadCursor refuses a cursor that no indexer wrote.
var ErrBadCursor = errors.New("the cursor is not valid; pass next_cursor as it came, or leave it out for the first page")

// cursor says where the next page starts. It names the table of scores that
// ordered the first page, so that a new ranking cannot make an offer show twice
// or not at all. Where that table is no longer kept, the place alone serves.
type cursor struct {
	Table uint64
	After catalog.Place
}

// beforeAll is a place ahead of every offer.
var beforeAll = catalog.Place{Score: math.MaxFloat64}

func (c cursor) String() string {
	data, _ := binary.Append(nil, binary.BigEndian, c) // Every field has a fixed size.
	return base64.RawURLEncoding.EncodeToString(data)
}

func parseCursor(text string) (c cursor, err error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return cursor{}, ErrBadCursor
	}
	if size, err := binary.Decode(data, binary.BigEndian, &c); err != nil || size != len(data) || math.IsNaN(c.After.Score) {
		return cursor{}, ErrBadCursor
	}
	return c, nil
}

// pin keeps a table for as long as there is room, and returns a cursor into it.
func (x *Indexer) pin(scores *catalog.Scores, after catalog.Place) string {
	x.pinned.put(scores)
	return cursor{scores.ID, after}.String()
}
