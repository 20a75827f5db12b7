package demo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

const input = "hello, souk"

// Tell plays the story, and returns an error at the first surprise.
func (d *Demo) Tell(ctx context.Context) error {
	s := &story{Demo: d, bought: map[string]client.Job{}}
	for _, scene := range []func(context.Context) error{s.search, s.paidJob, s.failedJob, s.relayStops, s.reviews, s.fakeReviews, s.books} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	fmt.Fprintln(d.out, "\nEverything happened as it should.")
	return nil
}

type story struct {
	*Demo
	bought map[string]client.Job // by service
}

func (s *story) search(ctx context.Context) error {
	s.heading("A ranked search for #" + hashtag)
	found, err := s.findWhen(ctx, func(ranks map[string]int) bool { return len(ranks) == len(stalls) })
	if err != nil {
		return err
	}
	return s.expect(!slices.ContainsFunc(found, func(f client.Service) bool { return f.Rank != protocol.UnreviewedRank || !f.Anchored }),
		"nobody has a review yet, so all have the same rank")
}

func (s *story) paidJob(ctx context.Context) error {
	s.heading("A paid job")
	return s.buyAndCheck(ctx, upper)
}

func (s *story) failedJob(ctx context.Context) error {
	s.heading("A job that fails")
	bought, paid, earned, err := s.buy(ctx, broken)
	if err != nil {
		return err
	}
	s.say("%s: %s", broken.service, bought.Reason)
	return s.expect(bought.Cause == job.CauseWorkFailed && paid == 0 && earned == 0, "neither node's balance moved")
}

func (s *story) relayStops(ctx context.Context) error {
	s.heading("One relay is killed, and trade goes on over the other")
	relay := s.market.Relays[0]
	relay.Kill()
	found, err := s.buyer.Agent.Find(ctx, client.Search{Tags: []string{hashtag}})
	if err != nil {
		return err
	}
	if err := s.expect(len(found) == len(stalls), "the search still finds all %d sellers", len(stalls)); err != nil {
		return err
	}
	if err := s.buyAndCheck(ctx, sloppy); err != nil {
		return err
	}
	s.say("the relay starts again")
	return relay.Restart(ctx)
}

func (s *story) reviews(ctx context.Context) error {
	s.heading("Reviews, each carrying its proof of payment")
	for _, verdict := range []struct {
		stall
		client.Rating
	}{{upper, client.Rating{Rating: 1, Comment: "Every letter a capital."}}, {sloppy, client.Rating{Rating: 0.1, Comment: "Gave up halfway."}}} {
		if _, err := s.buyer.Agent.Review(ctx, s.bought[verdict.service].ID, verdict.Rating); err != nil {
			return err
		}
		s.say("%s gets %v: %q", verdict.service, verdict.Rating.Rating, verdict.Comment)
	}
	if err := s.awaitReviews(ctx, 2); err != nil {
		return err
	}
	found, err := s.findWhen(ctx, func(ranks map[string]int) bool {
		return ranks[upper.service] > protocol.UnreviewedRank && ranks[sloppy.service] < protocol.UnreviewedRank
	})
	if err != nil {
		return err
	}
	return s.expect(found[0].Name == upper.service, "%s has risen to the top, and %s has sunk", upper.service, sloppy.service)
}

func (s *story) fakeReviews(ctx context.Context) error {
	s.heading("A crowd of fake reviews")
	before, err := s.scores(ctx)
	if err != nil {
		return err
	}
	s.say("%s makes %d keys, which each give it full marks, with receipts that it signs itself", sloppy.service, crowd)
	s.say("and each slander %s, with receipts that they forge", upper.service)
	if err := s.publishFakes(ctx); err != nil {
		return err
	}
	if err := s.awaitReviews(ctx, 2+crowd); err != nil {
		return err
	}
	after, err := s.scores(ctx)
	if err != nil {
		return err
	}
	if _, err := s.findWhen(ctx, func(map[string]int) bool { return true }); err != nil {
		return err
	}
	// Reviews age by the hour, so a score may drift a hair if one has just struck.
	return s.expect(maps.EqualFunc(before, after, func(a, b float64) bool { return math.Abs(a-b) < 0.001 }), "no score has moved on either relay")
}

func (s *story) books(ctx context.Context) error {
	s.heading("The books")
	for _, p := range append(slices.Collect(maps.Values(s.sellers)), s.buyer) {
		if output, err := p.Command(ctx, "ledger", "verify").CombinedOutput(); err != nil {
			return fmt.Errorf("surprise: the ledger of %s: %w\n%s", p.Name, err, output)
		}
	}
	s.say("✓ all %d ledgers agree with their nodes, to the millisatoshi", len(s.sellers)+1)
	return nil
}

func (s *story) buyAndCheck(ctx context.Context, from stall) error {
	bought, paid, earned, err := s.buy(ctx, from)
	if err != nil {
		return err
	}
	if err := s.expect(string(bought.Output()) == string(from.work([]byte(input))), "%s turns %q into %q", from.service, input, bought.Output()); err != nil {
		return fmt.Errorf("%w: the job is %s: %s", err, bought.State, bought.Reason)
	}
	return errors.Join(
		s.expect(earned == from.price, "its node gained %v", from.price),
		s.expect(paid == from.price+bought.Fee && bought.Fee > 0, "the buyer's node paid that, and %v to the router", bought.Fee))
}

// buy returns the job, and what it did to the two nodes' balances.
func (s *story) buy(ctx context.Context, from stall) (bought client.Job, paid, earned protocol.Msat, err error) {
	seller := s.sellers[from.service]
	balances := func() (buyers, sellers protocol.Msat, err error) {
		if buyers, err = s.buyer.Node.SettledBalance(ctx); err == nil {
			sellers, err = seller.Node.SettledBalance(ctx)
		}
		return buyers, sellers, err
	}
	buyerBefore, sellerBefore, err := balances()
	if err != nil {
		return bought, 0, 0, err
	}
	if bought, err = s.buyer.Agent.Buy(ctx, client.Order{Address: seller.Address(from.service), Input: client.Text(input), WaitSeconds: new(300)}); err != nil {
		return bought, 0, 0, err
	}
	s.bought[from.service] = bought
	buyerAfter, sellerAfter, err := balances()
	return bought, buyerBefore - buyerAfter, sellerAfter - sellerBefore, err
}

// findWhen shows the buyer's search once its ranks, by service, are as expected.
func (s *story) findWhen(ctx context.Context, expected func(ranks map[string]int) bool) (found []client.Service, err error) {
	err = eventually(ctx, func() error {
		if found, err = s.buyer.Agent.Find(ctx, client.Search{Tags: []string{hashtag}}); err != nil {
			return err
		}
		ranks := map[string]int{}
		for _, service := range found {
			ranks[service.Name] = service.Rank
		}
		if !expected(ranks) {
			return fmt.Errorf("the ranks are %v", ranks)
		}
		return nil
	})
	for _, service := range found {
		s.say("%s", strings.TrimSpace(fmt.Sprintf("rank %3d  %-7s %-8v %s", service.Rank, service.Name, service.Price, service.Demoted)))
	}
	return found, err
}

// eventually allows for news to spread from relay to indexer to pod.
func eventually(ctx context.Context, check func() error) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		err := check()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("surprise: %w", err)
		}
	}
}
