// Package child runs helper programs for demos, tests and benchmarks, and
// makes sure that they end with this process, even if it is killed outright.
package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// watchdog leads the process group. Its input closes when this process ends, by whatever means.
const watchdog = `read _; rm -rf "$1"; kill -s KILL 0`

// logTailSize is how much of a program's output is quoted when it ends.
const logTailSize = 2048

// Group is a set of programs and a scratch directory that go away together.
// The programs do not get the terminal's interrupt, so their parent can stop them in order.
type Group struct {
	Dir string

	leader   *exec.Cmd
	lifeline io.Closer

	mu        sync.Mutex
	closed    bool
	processes []*Process
	ports     []io.Closer
}

// NewGroup makes the scratch directory under parent, or under the system's
// temporary directory if parent is empty.
func NewGroup(parent, name string) (*Group, error) {
	dir, err := os.MkdirTemp(parent, name+"-")
	if err != nil {
		return nil, err
	}
	g := &Group{Dir: dir, leader: exec.Command("/bin/sh", "-c", watchdog, "watchdog", dir)}
	g.leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if g.lifeline, err = g.leader.StdinPipe(); err == nil {
		err = g.leader.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a watchdog: %w", err), os.Remove(dir))
	}
	return g, nil
}

// Start runs a program. Output that cmd does not direct elsewhere is added to NAME.log in Dir.
func (g *Group) Start(name string, cmd *exec.Cmd) (*Process, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, fmt.Errorf("start %s: %w", name, os.ErrClosed)
	}
	p := &Process{name: name, cmd: cmd, log: filepath.Join(g.Dir, name+".log"), done: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	g.processes = append(g.processes, p)
	return p, nil
}

// Close kills the programs and all that they started, and removes the directory. It may be repeated.
func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	// The leader has not been waited for, so the group's number is still ours.
	err := syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL)
	g.lifeline.Close()
	_ = g.leader.Wait() // it reports the kill
	for _, p := range g.processes {
		<-p.done
	}
	for _, claim := range g.ports {
		claim.Close()
	}
	return errors.Join(err, os.RemoveAll(g.Dir))
}

// Process is one program of a Group.
type Process struct {
	name, log string
	cmd       *exec.Cmd
	done      chan struct{}
	err       error
}

// Pid is the program's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and returns once the program has ended.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Wait returns once the program has ended. If it failed, the error quotes the end of its log.
func (p *Process) Wait() error {
	<-p.done
	if p.err == nil {
		return nil
	}
	return fmt.Errorf("%s ended (%w):\n%s", p.name, p.err, p.logTail())
}

func (p *Process) logTail() []byte {
	log, _ := os.ReadFile(p.log) // the log only adds detail to another error
	return log[max(0, len(log)-logTailSize):]
}
