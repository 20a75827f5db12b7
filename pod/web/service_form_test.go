package web

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/pod/config"
)

func TestACommandSurvivesItsField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		command := append([]string{"program"}, rapid.SliceOf(rapid.StringMatching(`[ab '"\\#$é]{0,6}`)).Draw(t, "arguments")...)
		read, err := formOf(config.Service{Command: command}).over(config.Service{})
		require.NoError(t, err)
		require.Equal(t, command, read.Command)
	})
}

func TestAScriptKeepsItsLinesThroughAnEditOfThePrice(t *testing.T) {
	service := config.Service{Command: []string{"sh", "-c", "date\ncat"}}
	edited, err := serviceForm{Price: "5", Agent: "sh -c 'datecat'"}.over(service) // as a browser sends it back
	require.NoError(t, err)
	require.Equal(t, service.Command, edited.Command)
}
