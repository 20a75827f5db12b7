package gatebench_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench/gatebench"
)

func TestMeasureAgreesWithTheGateOnWhatWasSpent(t *testing.T) {
	result, err := gatebench.Measure(t.Context(), 200, 40)
	require.NoError(t, err)
	require.Equal(t, 40, result.Both.Count)
}
