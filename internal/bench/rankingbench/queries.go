package rankingbench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/internal/bench"
)

const (
	connections = 8
	checkOneIn  = 200
)

// query is one search, of which the answer can be checked.
type query struct {
	tag, words string
	maxPrice   int
}

// randomQuery gives five by hashtag, two by hashtag and price, two by words and one for everything.
func randomQuery(d *rand.Rand) query {
	switch d.IntN(10) {
	case 0:
		return query{}
	case 1:
		return query{words: word(d)}
	case 2:
		return query{words: word(d) + "+" + word(d)}
	case 3, 4:
		return query{tag: hashtag(d), maxPrice: price(d)}
	default:
		return query{tag: hashtag(d)}
	}
}

func (q query) path() string {
	path := "/v1/providers?tag=" + q.tag + "&q=" + q.words
	if q.maxPrice > 0 {
		path += fmt.Sprint("&max_price=", q.maxPrice)
	}
	return path
}

func (q query) check(answer []byte) error {
	var page indexer.Page
	if err := json.Unmarshal(answer, &page); err != nil {
		return err
	}
	for i, r := range page.Results {
		inOrder := i == 0 || r.Stale != page.Results[i-1].Stale || r.Score <= page.Results[i-1].Score
		if !inOrder || (q.tag != "" && !slices.Contains(r.Tags, q.tag)) || (q.maxPrice > 0 && r.PriceSats > int64(q.maxPrice)) {
			return fmt.Errorf("result %d of %s is out of order or does not match", i+1, q.path())
		}
	}
	if q == (query{}) && len(page.Results) != indexer.DefaultLimit {
		return fmt.Errorf("%s gave %d results", q.path(), len(page.Results))
	}
	return nil
}

// wire is an HTTP connection without net/http's client, which would take as much of the shared cores as the server.
type wire struct {
	conn   net.Conn
	reader *bufio.Reader
	body   bytes.Buffer
	dice   *rand.Rand
}

func (w *wire) get(path string) ([]byte, error) {
	if _, err := fmt.Fprintf(w.conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(w.reader, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	w.body.Reset()
	if _, err = w.body.ReadFrom(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %.200s", path, response.Status, w.body.Bytes())
	}
	return w.body.Bytes(), err
}

// queryLoad asks as fast as the server answers.
func (r *run) queryLoad(ctx context.Context) (bench.Timing, error) {
	wires := make([]*wire, connections)
	for i := range wires {
		conn, err := bench.Dial(ctx, "tcp", r.souk.Address)
		if err != nil {
			return bench.Timing{}, err
		}
		defer conn.Close()
		if err := conn.SetDeadline(time.Now().Add(r.Duration + patience)); err != nil {
			return bench.Timing{}, err
		}
		wires[i] = &wire{conn: conn, reader: bufio.NewReaderSize(conn, 64<<10), dice: dice(5, i)}
	}
	return bench.Run(ctx, bench.Load{Workers: connections, Duration: r.Duration}, func(_ context.Context, worker, n int) error {
		q := randomQuery(wires[worker].dice)
		answer, err := wires[worker].get(q.path())
		if err == nil && n%checkOneIn == 0 {
			err = q.check(answer)
		}
		return err
	})
}
