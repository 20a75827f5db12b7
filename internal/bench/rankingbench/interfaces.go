package rankingbench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/protocol"
)

// Named is the timing of one request or command.
type Named struct {
	Name string `json:"name"`
	bench.Timing
}

// timeRequests asks one thing at a time through each way in, while nothing else happens.
func (r *run) timeRequests(ctx context.Context) (timings []Named, err error) {
	d := dice(6, 0)
	get := func(path func() string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := bench.Get(ctx, "http://"+r.souk.Address+path())
			return err
		}
	}
	provider := func() string { return r.market.provider(zipf(d, r.Offers)).Public }
	for _, request := range []struct {
		name string
		ask  func(context.Context) error
	}{
		{"Explaining a score", get(func() string { return "/v1/providers/" + provider() })},
		{"The market's totals", get(func() string { return "/v1/market" })},
		{"A page of scores", get(func() string { return "/v1/scores" })},
		{"The directory, searched", get(func() string { return "/?q=" + word(d) })},
		{"A provider's page", get(func() string { return "/providers/" + provider() })},
		{"A NIP-50 search", func(ctx context.Context) error { return r.search(ctx, d) }},
	} {
		timing, err := bench.Run(ctx, bench.Load{Count: 200}, func(ctx context.Context, _, _ int) error { return request.ask(ctx) })
		if err != nil {
			return nil, fmt.Errorf("%s: %w", request.name, err)
		}
		timings = append(timings, Named{request.name, timing})
	}
	return timings, nil
}

// search asks as a pod does, and so includes checking the signatures.
func (r *run) search(ctx context.Context, d *rand.Rand) error {
	filter := nostr.Filter{Kinds: []int{protocol.KindListing}, Search: "sort:rank", Tags: nostr.TagMap{"t": {hashtag(d)}}, Limit: indexer.DefaultLimit}
	found, err := r.relay.Query(ctx, filter)
	if err == nil && len(found) == 0 && r.Offers >= 10*hashtags {
		err = fmt.Errorf("nothing matches %s", filter)
	}
	return err
}

// timeCommands runs an operator's commands on the running relay, and loads what they wrote into new ones.
func (r *run) timeCommands(ctx context.Context, group *child.Group, data string) (timings []Named, err error) {
	program, err := bench.Program("souk")
	if err != nil {
		return nil, err
	}
	lines, backup, fresh := filepath.Join(group.Dir, "events.jsonl"), filepath.Join(group.Dir, "backup"), filepath.Join(group.Dir, "fresh")
	for _, args := range [][]string{
		{"export", "--data", data, lines},
		{"import", "--data", fresh, lines},
		{"backup", "--data", data, backup},
		{"restore", "--data", fresh, backup},
		{"audit", "ws://" + r.souk.Address},
	} {
		started := time.Now()
		process, err := group.Start(args[0], exec.CommandContext(ctx, program, args...))
		if err == nil {
			err = process.Wait()
		}
		if err != nil {
			return nil, err
		}
		took := time.Since(started)
		timings = append(timings, Named{"souk " + args[0], bench.Summarize([]time.Duration{took}, took)})
		if err := os.RemoveAll(fresh); err != nil {
			return nil, err
		}
	}
	return timings, nil
}
