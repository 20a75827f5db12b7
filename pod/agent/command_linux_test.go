package agent_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/souk-market/souk/pod/agent"
)

// The test binary also plays a pod that gets killed, one without Landlock, and agents that dial or read their timers.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "play-pod":
		worker, err := agent.Command([]string{"sh", "-c", lingering}, agent.Confinement{Dir: ".", Writable: []string{"."}})
		if err == nil {
			_, err = worker.Run(context.Background(), agent.Job{})
		}
		fmt.Println(err)
	case "play-old-kernel":
		noLandlock := seccomp.SyscallGroup{Names: []string{"landlock_create_ruleset"}, Action: seccomp.ActionErrno}
		err := seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Flag: seccomp.FilterFlagTSync,
			Policy: seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{noLandlock}}})
		if err == nil {
			_, err = agent.Command([]string{"true"}, agent.Confinement{})
		}
		fmt.Print(err)
	case "play-dialer":
		_, err := net.Dial(os.Args[1], os.Args[2])
		fmt.Print(err)
	case "play-timekeeper":
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		fmt.Print(time.Duration(slack))
	default:
		m.Run()
	}
}

func run(t *testing.T, confinement agent.Confinement, job agent.Job, argv ...string) (string, error) {
	t.Helper()
	worker, err := agent.Command(argv, confinement)
	require.NoError(t, err)
	require.NoError(t, worker.Check(t.Context()))
	result, err := worker.Run(t.Context(), job)
	return string(result.Output), err
}

func TestCommandDoesOrdinaryWork(t *testing.T) {
	t.Setenv("MODEL_KEY", "for the agent")
	t.Setenv("POD_ONLY", "not for the agent")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "work.sh"), []byte(`#!/bin/sh
		mkdir "$HOME/a" && tr a-z A-Z >"$HOME/a/out" && mv "$HOME/a/out" "$TMPDIR/out" && cat "$HOME/out" 2>/dev/null
		echo "|$SOUK_JOB|$SOUK_INSTRUCTIONS|$MODEL_KEY|$MODE|$POD_ONLY|$HOME"`), 0o700))
	output, err := run(t, agent.Confinement{Dir: dir, Env: []string{"MODEL_KEY", "MODE=fast"}},
		agent.Job{ID: "7", Instructions: "$(be) brief", Input: []byte("hello")}, "./work.sh")
	require.NoError(t, err)
	scratch, found := strings.CutPrefix(strings.TrimSpace(output), "HELLO|7|$(be) brief|for the agent|fast||")
	require.True(t, found, output)
	require.NoDirExists(t, scratch)
}

func TestCommandHasTheUsualTimers(t *testing.T) {
	runtime.LockOSThread() // never unlocked, so the thread and its setting end with the test
	require.NoError(t, unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0))
	self, err := os.Executable()
	require.NoError(t, err)
	output, err := run(t, agent.Confinement{Readable: []string{self}}, agent.Job{}, self, "play-timekeeper")
	require.NoError(t, err)
	require.Equal(t, "50µs", output)
}

func TestCommandFailures(t *testing.T) {
	_, err := run(t, agent.Confinement{}, agent.Job{}, "sh", "-c", "echo half; echo out of ink >&2; exit 3")
	require.ErrorContains(t, err, `exit status 3: "out of ink"`)
	_, err = run(t, agent.Confinement{}, agent.Job{}, "sh", "-c", "echo half; kill -9 $$")
	require.ErrorContains(t, err, "killed")
	_, err = run(t, agent.Confinement{}, agent.Job{}, "yes")
	require.ErrorIs(t, err, agent.ErrOutputTooLarge)
	_, err = run(t, agent.Confinement{}, agent.Job{Input: make([]byte, 1<<20)}, "true")
	require.NoError(t, err, "an agent need not read its input")

	_, err = agent.Command([]string{"no-such-program"}, agent.Confinement{})
	require.ErrorContains(t, err, "find the agent's program")
	pod := t.TempDir()
	_, err = agent.Command([]string{"sh"}, agent.Confinement{Dir: pod, Hidden: []string{pod}})
	require.ErrorContains(t, err, "must not read")
}

func TestCommandIsRefusedWhereItCannotBeConfined(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), self, "play-old-kernel").Output()
	require.NoError(t, err)
	require.Regexp(t, "with Landlock enabled.*under another OS user", string(output))
}

func TestCommandCannotReachThePod(t *testing.T) {
	// The worst layout: the pod's folder lies inside one that the agent may write to.
	home, elsewhere := t.TempDir(), t.TempDir()
	key := filepath.Join(home, "pod", "key")
	require.NoError(t, os.Mkdir(filepath.Dir(key), 0o700))
	require.NoError(t, os.Mkdir(filepath.Join(home, "work"), 0o700))
	require.NoError(t, os.Symlink(key, filepath.Join(home, "shortcut")))
	for _, path := range []string{key, filepath.Join(elsewhere, "macaroon"), filepath.Join(home, "notes")} {
		require.NoError(t, os.WriteFile(path, []byte("text"), 0o600))
	}
	confinement := agent.Confinement{Dir: home, Writable: []string{home}, Hidden: []string{filepath.Dir(key)}}
	_, err := run(t, confinement, agent.Job{}, "sh", "-c", "chmod 644 pod/key && cat notes >work/copy && exec grep -q 'CapEff:.0*$' /proc/self/status")
	require.NoError(t, err)

	pod := fmt.Sprint("/proc/", os.Getpid())
	for _, attempt := range []string{
		"cat pod/key", "ls pod", "cat shortcut", "echo >>pod/key", "rm pod/key", "mv pod work/", "ln pod/key work/key",
		"ln -s ../pod/key work/link; cat work/link", "truncate -s0 pod/key", "cat " + elsewhere + "/macaroon",
		"cat " + pod + "/environ", "true <" + pod + "/mem", "ls " + pod + "/fd", "cat " + pod + "/root" + key, "cat " + pod + "/net/tcp",
	} {
		_, err := run(t, confinement, agent.Job{}, "sh", "-c", attempt)
		require.Error(t, err, attempt)
		require.Regexp(t, "denied|not permitted|cross-device", err.Error(), attempt)
	}
	info, err := os.Stat(key)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode())
	require.EqualValues(t, len("text"), info.Size())
}

func TestAnInstallationIsReadableWithoutItsCredentials(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	cargo := filepath.Join(os.Getenv("HOME"), ".cargo")
	require.NoError(t, os.MkdirAll(filepath.Join(cargo, "bin"), 0o700))
	for name, content := range map[string]string{"bin/show": "#!/bin/sh\nexec cat \"$(cat)\"", "library": "text", "credentials.toml": "token"} {
		require.NoError(t, os.WriteFile(filepath.Join(cargo, name), []byte(content), 0o700))
	}
	show := func(name string) error {
		_, err := run(t, agent.Confinement{}, agent.Job{Input: []byte(filepath.Join(cargo, name))}, filepath.Join(cargo, "bin", "show"))
		return err
	}
	require.NoError(t, show("library"))
	require.ErrorContains(t, show("credentials.toml"), "denied")
}

func TestCommandHasTheNetworkButNoUnixSockets(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, c := range []struct{ network, address, want string }{
		{"tcp", "127.0.0.1:0", "<nil>"},
		{"unix", filepath.Join(t.TempDir(), "bus"), "not permitted"},
	} {
		listener, err := net.Listen(c.network, c.address)
		require.NoError(t, err)
		defer listener.Close()
		output, err := run(t, agent.Confinement{}, agent.Job{}, self, c.network, listener.Addr().String(), "play-dialer")
		require.NoError(t, err)
		require.Contains(t, output, c.want)
	}
}

// lingering leaves a child in a session of its own, and notes its id.
const lingering = `(setsid sh -c 'echo $$ >id; mv id child; exec sleep 120' &); while [ ! -e child ]; do sleep 0.01; done; sleep ${STAY-120}`

func TestNothingOutlivesItsJob(t *testing.T) {
	awaitChild := func(dir string) (pid int) {
		require.Eventually(t, func() bool {
			text, _ := os.ReadFile(filepath.Join(dir, "child"))
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pid != 0
		}, time.Minute, 10*time.Millisecond)
		return pid
	}
	gone := func(pid int) bool { return syscall.Kill(pid, 0) != nil }

	t.Run("when the command exits", func(t *testing.T) {
		dir := t.TempDir()
		_, err := run(t, agent.Confinement{Dir: dir, Writable: []string{dir}, Env: []string{"STAY=0"}}, agent.Job{}, "sh", "-c", lingering)
		require.NoError(t, err)
		require.True(t, gone(awaitChild(dir)))
	})
	t.Run("at the deadline", func(t *testing.T) {
		dir := t.TempDir()
		worker, err := agent.Command([]string{"sh", "-c", lingering}, agent.Confinement{Dir: dir, Writable: []string{dir}})
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		failure := make(chan error, 1)
		go func() {
			_, err := worker.Run(ctx, agent.Job{})
			failure <- err
		}()
		child := awaitChild(dir)
		cancel()
		require.ErrorIs(t, <-failure, context.Canceled)
		require.True(t, gone(child))
	})
	t.Run("when the pod is killed", func(t *testing.T) {
		self, err := os.Executable()
		require.NoError(t, err)
		pod := exec.CommandContext(t.Context(), self, "play-pod")
		pod.Dir = t.TempDir()
		require.NoError(t, pod.Start())
		child := awaitChild(pod.Dir)
		require.NoError(t, pod.Process.Kill())
		require.Error(t, pod.Wait())
		require.Eventually(t, func() bool { return gone(child) }, time.Minute, 10*time.Millisecond)
	})
}
