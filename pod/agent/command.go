package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/souk-market/souk/pod/agent/sandbox"
	"github.com/souk-market/souk/pod/job"
)

// Confinement says what a command may reach besides the system's programs and
// libraries, its own program, the files that its arguments name, the network,
// and a scratch folder that lasts for one job.
type Confinement struct {
	// Hidden paths stay out of reach even inside a folder that is granted.
	Hidden []string
	// Dir is the working folder, which it may read. By default it is the scratch folder.
	Dir      string
	Readable []string
	Writable []string
	// Env holds "NAME=value", or "NAME" to pass on the pod's own value.
	Env []string
}

type commandAgent struct {
	plan sandbox.Plan
}

// Command returns an agent that starts argv for each job, with the input on
// standard input. Exit status 0 makes standard output the result. SOUK_JOB,
// SOUK_SERVICE, SOUK_BUYER, SOUK_INSTRUCTIONS and SOUK_CONTENT_TYPE carry the
// rest of the job. The command and all that it started are killed when it
// exits, when the job's context ends, and when the pod dies.
//
// Command fails on a system that cannot confine it.
func Command(argv []string, confinement Confinement) (Agent, error) {
	if len(argv) == 0 {
		return nil, errors.New("the agent's command is empty")
	}
	if err := sandbox.Available(); err != nil {
		return nil, fmt.Errorf("this system cannot keep a command away from the pod's keys (%w); "+
			"run the agent as an HTTP server under another OS user or in a container, and give the service its URL", err)
	}
	program := argv[0]
	if strings.ContainsRune(program, filepath.Separator) {
		program = inDir(confinement.Dir, program)
	}
	program, err := exec.LookPath(program)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("find the agent's program: %w", err)
	}
	plan := sandbox.Plan{Program: program, Argv: append([]string{program}, argv[1:]...), Dir: confinement.Dir, Env: environment(confinement.Env)}
	if plan.Access, err = access(plan.Argv, confinement); err != nil {
		return nil, err
	}
	return &commandAgent{plan: plan}, nil
}

func environment(wanted []string) (env []string) {
	for _, entry := range append([]string{"PATH", "LANG", "LC_ALL", "TZ"}, wanted...) {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		} else if value, set := os.LookupEnv(entry); set {
			env = append(env, entry+"="+value)
		}
	}
	return env
}

func (a *commandAgent) Run(ctx context.Context, work Job) (Result, error) {
	plan := a.plan
	plan.Env = append([]string{
		"SOUK_JOB=" + work.ID, "SOUK_SERVICE=" + work.Service, "SOUK_BUYER=" + work.Buyer,
		"SOUK_INSTRUCTIONS=" + work.Instructions, "SOUK_CONTENT_TYPE=" + work.ContentType,
	}, plan.Env...)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	output := resultBuffer{stop: stop}
	var complaint lastWords
	err := sandbox.Run(ctx, plan, bytes.NewReader(work.Input), &output, &complaint)
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return Result{}, fmt.Errorf("the agent failed: %w: %q", err, bytes.TrimSpace(complaint))
	}
	return newResult("", output.data), nil
}

func (a *commandAgent) Check(context.Context) error {
	if _, err := exec.LookPath(a.plan.Program); err != nil {
		return fmt.Errorf("find the agent's program: %w", err)
	}
	return nil
}

// resultBuffer ends the job when it is full.
type resultBuffer struct {
	data []byte
	stop context.CancelCauseFunc
}

func (b *resultBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > job.MaxResult {
		b.stop(ErrOutputTooLarge)
	} else {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}

// lastWords keeps the end of what is written, where programs say why they failed.
type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	*w = (*w)[max(0, len(*w)-maxComplaint):]
	return len(p), nil
}
