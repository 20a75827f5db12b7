package paymentsbench

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench"
)

func TestKindsTakeTurnsAndOnlyTheirPaymentsAreTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []time.Duration
		taking := func(seconds time.Duration) payment {
			return func(context.Context) error {
				order = append(order, seconds)
				time.Sleep(seconds * time.Second)
				return nil
			}
		}
		timings, err := inTurns(t.Context(), 2, bench.Load{Count: 1}, taking(1), taking(4))
		require.NoError(t, err)
		require.Equal(t, []time.Duration{1, 4, 4, 1}, order)
		require.Equal(t, []any{time.Second, 1.0, 4 * time.Second, 0.25}, []any{timings[0].P50, timings[0].Rate, timings[1].P50, timings[1].Rate})

		failure := errors.New("no route")
		_, err = inTurns(t.Context(), 1, bench.Load{Count: 1}, func(context.Context) error { return failure })
		require.ErrorIs(t, err, failure)
	})
}
