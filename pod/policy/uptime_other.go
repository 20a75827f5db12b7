//go:build !linux && !darwin

package policy

import (
	"crypto/rand"
	"time"
)

var processID, processStart = rand.Text(), time.Now()

// systemUptime counts each start of the pod as a boot.
func systemUptime() (boot string, elapsed time.Duration) { return processID, time.Since(processStart) }
