package agent

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSecretsThatTheUnitsNameAreHidden(t *testing.T) {
	for _, unit := range []string{"souk-pod.service", "souk-agent@.service"} {
		text, err := os.ReadFile("../../deploy/systemd/" + unit)
		require.NoError(t, err)
		secret := regexp.MustCompile(`/etc/\S+\.(cred|env)`).FindString(string(text))
		require.True(t, slices.ContainsFunc(privateInSystem, func(hidden string) bool { return strings.HasPrefix(secret, hidden+"/") }), secret)
	}
}
