package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// system is what ordinary programs read. Most of /proc is left out: it lists
// the addresses that the pod is connected to.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix/store", "/snap", "/etc", "/etc/resolv.conf", "/var/cache/fontconfig",
	"/sys/devices/system/cpu", "/sys/kernel/mm", "/sys/fs/cgroup", "/dev/random", "/dev/urandom",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/version", "/proc/filesystems", "/proc/sys/vm",
	"/proc/self/maps", "/proc/self/stat", "/proc/self/statm", "/proc/self/status", "/proc/self/cmdline", "/proc/self/cgroup",
}

var sinks = []string{"/dev/null", "/dev/zero"}

// usualTimerSlack is Linux's default, in nanoseconds. A command would otherwise inherit the pod's coarser timers.
const usualTimerSlack = 50_000

// Available says why commands cannot be confined here, or returns nil.
func Available() error {
	// On version 1, a rule that allows renames would turn the library's whole ruleset off.
	if version, err := ll.LandlockGetABIVersion(); err != nil || version < 2 {
		return errors.New("that takes Linux 5.19 or later with Landlock enabled")
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return errors.New("that takes /proc, on a kernel built with CONFIG_PROC_CHILDREN")
	}
	_, err := syscallFilter()
	return err
}

// confine restricts this thread and becomes the command. It returns only on failure.
func confine(plan Plan, _ *os.File) (int, error) {
	runtime.LockOSThread()
	if err := Available(); err != nil {
		return 0, err
	}
	// Files and signals are handled, the network is not.
	config := landlock.Config{HandledAccessFS: landlock.V11.HandledAccessFS, Scoped: landlock.V11.Scoped}.BestEffort()
	ruleset, flags, err := config.NewRulesetFD(plan.Access.rules()...)
	if err != nil {
		return 0, err
	}
	var noCapabilities [2]unix.CapUserData
	if err := errors.Join(
		os.Chdir(plan.Dir),
		unix.Prctl(unix.PR_SET_TIMERSLACK, usualTimerSlack, 0, 0, 0),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), // also keeps root from regaining capabilities at exec
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &noCapabilities[0]),
		ll.LandlockRestrictSelf(ruleset, flags),
		loadSyscallFilter(),
		// A descriptor that the pod inherited would get past all of this.
		unix.CloseRange(planDescriptor, ^uint(0)>>1, unix.CLOSE_RANGE_CLOEXEC),
	); err != nil {
		return 0, err
	}
	env := (&exec.Cmd{Env: plan.Env}).Environ() // the last value of a name wins
	return 0, fmt.Errorf("start %s: %w", plan.Program, unix.Exec(plan.Program, plan.Argv, env))
}

func (a Access) rules() (rules []landlock.Rule) {
	readable := slices.Clone(a.Readable)
	for _, path := range system {
		readable = append(readable, resolveLoosely(path))
	}
	dirs, files := a.around(readable)
	rules = append(rules, landlock.RODirs(dirs...).IgnoreIfMissing(), landlock.ROFiles(files...).IgnoreIfMissing())
	dirs, files = a.around(slices.Concat(a.Writable, sinks))
	return append(rules, landlock.RWDirs(dirs...).WithRefer().IgnoreIfMissing(), landlock.RWFiles(files...).IgnoreIfMissing())
}

// around covers paths except for what is hidden. Landlock can only grant, so a
// folder that holds something hidden gives way to its other entries.
func (a Access) around(paths []string) (dirs, files []string) {
	for len(paths) > 0 {
		path := paths[0]
		paths = paths[1:]
		switch info, err := os.Lstat(path); {
		case err != nil || a.hides(path):
		case info.Mode()&fs.ModeSymlink != 0: // a rule would follow it, perhaps to something hidden
		case !info.IsDir():
			files = append(files, path)
		case !slices.ContainsFunc(a.Hidden, func(hidden string) bool { return within(path, hidden) && exists(hidden) }):
			dirs = append(dirs, path)
		default:
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	return dirs, files
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
