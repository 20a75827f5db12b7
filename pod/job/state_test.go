package job

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryPathEndsAndMoneyNeverUnsettles(t *testing.T) {
	reached := map[State]bool{}
	var walk func(path []State)
	walk = func(path []State) {
		from := path[len(path)-1]
		reached[from] = true
		if from.IsFinal() {
			require.NotEqual(t, StatusPending, from.Status(), from)
		}
		for _, to := range next[from] {
			require.NotContains(t, path, to, "a job can go round in circles")
			if from.Status() != StatusPending && from != Lost {
				require.Equal(t, from.Status(), to.Status())
			}
			walk(append(path, to))
		}
	}
	walk([]State{New})
	for state := range next {
		require.True(t, reached[state], state)
	}
}

func TestWorkNeedsAHoldAndSettlingAResult(t *testing.T) {
	only := map[State]State{Held: Invoiced, Running: Held, Settling: Running, Paying: Cleared}
	for from, moves := range next {
		for _, to := range moves {
			if want, guarded := only[to]; guarded {
				require.Equal(t, want, from)
			}
		}
	}
}
