package child

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const actAsParent = "CHILD_TEST_PARENT"

func TestMain(m *testing.M) {
	if dir := os.Getenv(actAsParent); dir != "" {
		group, err := NewGroup(dir, "test")
		if err != nil {
			panic(err)
		}
		process, err := group.Start("sleeper", sleeper(os.Stdout))
		if err != nil {
			panic(err)
		}
		fmt.Println(group.Dir)
		panic(process.Wait())
	}
	os.Exit(m.Run())
}

// sleeper and its own child hold out open for as long as either lives.
func sleeper(out *os.File) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", "sleep 3600 & wait")
	cmd.Stdout = out
	return cmd
}

func newGroup(t *testing.T) *Group {
	group, err := NewGroup(t.TempDir(), "test")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, group.Close()) })
	return group
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	parent := exec.Command(os.Args[0])
	parent.Env = append(parent.Environ(), actAsParent+"="+t.TempDir())
	pipe, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	output := bufio.NewReader(pipe)
	dir, err := output.ReadString('\n')
	require.NoError(t, err)
	dir = strings.TrimSpace(dir)
	require.DirExists(t, dir)

	require.NoError(t, parent.Process.Kill())
	_, err = output.ReadByte()
	require.ErrorIs(t, err, io.EOF)
	require.NoDirExists(t, dir)
	require.Error(t, parent.Wait())
}

func TestCloseEndsGrandchildren(t *testing.T) {
	group := newGroup(t)
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	process, err := group.Start("sleeper", sleeper(input))
	require.NoError(t, err)
	input.Close()

	require.NoError(t, group.Close())
	require.False(t, process.Running())
	_, err = io.ReadAll(output)
	require.NoError(t, err)
	_, err = group.Start("late", exec.Command("true"))
	require.ErrorIs(t, err, os.ErrClosed)
}

func TestAwaitQuotesAProgramThatDied(t *testing.T) {
	process, err := newGroup(t).Start("server", exec.Command("/bin/sh", "-c", "echo port in use >&2; exit 3"))
	require.NoError(t, err)
	err = process.Await(t.Context(), func() error { return errors.New("not yet") })
	require.EqualError(t, err, "server ended (exit status 3):\nport in use\n")
}

func TestGroupsNeverShareAnAddress(t *testing.T) {
	seen := map[string]bool{}
	for range 2 {
		group := newGroup(t)
		for range 300 {
			address, err := group.Address()
			require.NoError(t, err)
			require.False(t, seen[address])
			seen[address] = true
		}
	}
}
