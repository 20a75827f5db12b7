//go:build linux || darwin

package policy

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

var bootID = sync.OnceValue(func() string {
	id, err := readBootID()
	if err != nil {
		return rand.Text() // then each start counts as a boot
	}
	return strings.TrimSpace(id)
})

func systemUptime() (boot string, elapsed time.Duration) {
	var now unix.Timespec
	_ = unix.ClockGettime(uptimeClock, &now) // fails only for an unknown clock
	return bootID(), time.Duration(now.Nano())
}
