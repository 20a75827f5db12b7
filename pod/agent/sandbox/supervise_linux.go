package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The names that this program runs under in its two roles.
const (
	supervisorName = "souk-sandbox-supervisor"
	confinerName   = "souk-sandbox-confiner"
)

// The plan travels on descriptor 3. The supervisor's stays open after the
// plan as a lifeline: the kernel closes it however the caller dies.
const planDescriptor = 3

func init() {
	var role func(Plan, *os.File) (int, error)
	switch os.Args[0] {
	case supervisorName:
		role = supervise
	case confinerName:
		role = confine
	default:
		return
	}
	unix.CloseOnExec(planDescriptor)
	pipe := os.NewFile(planDescriptor, "plan")
	var plan Plan
	status, err := 0, json.NewDecoder(pipe).Decode(&plan)
	if err == nil {
		status, err = role(plan, pipe)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		status = 126
	}
	syscall.Exit(status)
}

// Run runs a plan to its end, or until ctx ends.
func Run(ctx context.Context, plan Plan, stdin io.Reader, stdout, stderr io.Writer) error {
	command := exec.CommandContext(ctx, "/proc/self/exe")
	command.Stdin, command.Stdout, command.Stderr = stdin, stdout, stderr
	command.Env = []string{"TMPDIR=" + os.TempDir()}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // no terminal to read the owner's typing from
	command.WaitDelay = 10 * time.Second
	lifeline, err := start(command, supervisorName, plan)
	if err != nil {
		return err
	}
	defer lifeline.Close()
	return command.Wait()
}

// start runs this program in a role. Cancelling the command closes the pipe.
func start(command *exec.Cmd, role string, plan Plan) (pipe *os.File, err error) {
	reader, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	command.Args, command.ExtraFiles = []string{role}, []*os.File{reader}
	if command.Cancel != nil {
		command.Cancel = pipe.Close
	}
	if err := errors.Join(command.Start(), reader.Close()); err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	_ = json.NewEncoder(pipe).Encode(plan) // without a whole plan the child fails, and says so
	return pipe, nil
}

// supervise returns the command's exit status once nothing of it is left.
func supervise(plan Plan, lifeline *os.File) (int, error) {
	// Orphans now fall to this process, even those that left the session.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	scratch, err := os.MkdirTemp("", "souk-job-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	scratch = resolveLoosely(scratch)
	plan.Access.Writable = append(plan.Access.Writable, scratch)
	plan.Env = append([]string{"HOME=" + scratch, "TMPDIR=" + scratch}, plan.Env...)
	if plan.Dir == "" {
		plan.Dir = scratch
	}

	command := exec.Command("/proc/self/exe")
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	pipe, err := start(command, confinerName, plan)
	if err != nil {
		return 0, err
	}
	defer pipe.Close()
	defer killDescendants()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		_ = command.Process.Kill()
	}()
	var exit *exec.ExitError
	if err := command.Wait(); !errors.As(err, &exit) || !exit.Exited() {
		return 0, err
	}
	return exit.ExitCode(), nil
}

// killDescendants kills children until there are none. A child's id cannot be
// reused before it is reaped here, so no other process is ever hit.
func killDescendants() {
	for {
		switch pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); {
		case errors.Is(err, unix.ECHILD):
			return
		case pid > 0:
			continue
		}
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(child); err == nil {
					_ = unix.Kill(pid, unix.SIGKILL)
				}
			}
		}
		time.Sleep(time.Millisecond)
	}
}
