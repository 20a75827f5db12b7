// Package sandbox runs a command that is not trusted, on Linux.
//
// The command reaches only the files of its Plan and the network. It has no
// capabilities, cannot inspect other processes, and cannot use Unix sockets,
// behind which sit keyrings and container engines. Nothing that it starts
// outlives it or its caller.
//
// Run starts the calling program again, twice: as a supervisor, and below that
// as a process that confines itself and becomes the command. This package's
// init takes both over before main runs, so callers have nothing to set up.
package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Plan describes one run. HOME and TMPDIR name a scratch folder, removed afterwards.
type Plan struct {
	Program string
	Argv    []string
	Dir     string // the scratch folder if empty
	Env     []string
	Access  Access
}

// Access lists absolute paths without symbolic links.
type Access struct {
	Readable, Writable, Hidden []string
}

// NewAccess resolves paths once, so that a command cannot widen its next run
// by swapping one for a link. Empty paths are passed over.
func NewAccess(readable, writable, hidden []string) (access Access, err error) {
	for _, path := range hidden {
		if path != "" {
			access.Hidden = append(access.Hidden, resolveLoosely(path))
		}
	}
	if access.Writable, err = access.resolveGrants(writable); err != nil {
		return Access{}, err
	}
	if access.Readable, err = access.resolveGrants(readable); err != nil {
		return Access{}, err
	}
	all := slices.Clone(access.Writable)
	replaceable := func(path string) bool {
		return slices.ContainsFunc(all, func(dir string) bool { return path != dir && within(dir, path) })
	}
	access.Readable = slices.DeleteFunc(access.Readable, replaceable)
	access.Writable = slices.DeleteFunc(access.Writable, replaceable)
	return access, nil
}

func (a Access) resolveGrants(paths []string) (resolved []string, err error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
		real := resolveLoosely(path)
		if a.hides(real) {
			return nil, fmt.Errorf("%s is among the files that an agent must not read; move it elsewhere", path)
		}
		resolved = append(resolved, real)
	}
	return resolved, nil
}

// resolveLoosely follows links in as much of a path as exists.
func resolveLoosely(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveLoosely(parent), filepath.Base(path))
	}
	return path
}

func (a Access) hides(path string) bool {
	return slices.ContainsFunc(a.Hidden, func(hidden string) bool { return within(hidden, path) })
}

func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
