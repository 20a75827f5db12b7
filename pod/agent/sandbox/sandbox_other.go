//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"io"
)

// Available says why commands cannot be confined here.
func Available() error { return errors.New("that takes Landlock, which only Linux has") }

// Run refuses.
func Run(context.Context, Plan, io.Reader, io.Writer, io.Writer) error { return Available() }
