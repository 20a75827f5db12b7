package client

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nbd-wtf/go-nostr"
)

// authState is one connection's progress through NIP-42.
type authState struct {
	challenged chan struct{} // closed by the first challenge
	turn       chan struct{} // held while answering, so that callers share one answer

	mu        sync.Mutex
	challenge string
	answered  bool
}

func newAuthState() authState {
	return authState{challenged: make(chan struct{}), turn: make(chan struct{}, 1)}
}

func (a *authState) setChallenge(challenge string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if challenge == "" || challenge == a.challenge {
		return
	}
	if a.challenge == "" {
		close(a.challenged)
	}
	a.challenge, a.answered = challenge, false
}

// current returns the latest challenge, if any, and whether it has been answered.
func (a *authState) current() (challenge string, answered bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.challenge, a.answered
}

func (a *authState) markAnswered(challenge string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answered = a.challenge == challenge
}

// withAuth runs ask, and once more after signing in if the relay demands that.
// A relay that makes no demand never learns whose connection this is.
func (r *Relay) withAuth(ctx context.Context, c *conn, ask func() error) error {
	refusal := ask()
	if !refusedAs(refusal, "auth-required") || r.options.Sign == nil {
		return refusal
	}
	if err := r.authenticate(ctx, c); err != nil {
		return errors.Join(refusal, fmt.Errorf("sign in: %w", err))
	}
	return ask()
}

func (r *Relay) authenticate(ctx context.Context, c *conn) error {
	select {
	case <-c.auth.challenged:
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	release, err := acquire(ctx, c.auth.turn)
	if err != nil {
		return err
	}
	defer release()

	challenge, answered := c.auth.current()
	if answered {
		return nil
	}
	answer := &nostr.Event{
		Kind:      nostr.KindClientAuthentication,
		CreatedAt: nostr.Now(),
		Tags:      nostr.Tags{{"relay", r.url}, {"challenge", challenge}},
	}
	if err := r.options.Sign(answer); err != nil {
		return err
	}
	if err := c.submit(ctx, "AUTH", answer); err != nil {
		return err
	}
	c.auth.markAnswered(challenge)
	return nil
}

func acquire(ctx context.Context, slots chan struct{}) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
