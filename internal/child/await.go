package child

import (
	"context"
	"fmt"
	"time"
)

const pollInterval = 25 * time.Millisecond

// Await repeats check until it returns nil. It gives up when ctx or the
// program ends, quoting the last failure and the end of the program's log.
func (p *Process) Await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-p.done:
			return fmt.Errorf("%s ended (%s):\n%s", p.name, p.cmd.ProcessState, p.logTail())
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w: %w\n%s", p.name, ctx.Err(), err, p.logTail())
		}
	}
}
