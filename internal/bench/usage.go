package bench

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process has used so far. Memory is in bytes, and counts mapped files that are resident.
type Usage struct {
	Resident uint64
	Peak     uint64
	CPU      time.Duration // to the nearest 10 ms
}

// UsageOf reads a process's usage from /proc, so it works on Linux only.
func UsageOf(pid int) (Usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, fmt.Errorf("read the usage of process %d: %w", pid, err)
	}
	status, noStatus := process.NewStatus()
	stat, noStat := process.Stat()
	return Usage{
		Resident: status.VmRSS,
		Peak:     status.VmHWM,
		CPU:      time.Duration(stat.CPUTime() * float64(time.Second)),
	}, errors.Join(noStatus, noStat)
}

var heapAlloc = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)$`)

// Heap returns the live heap of a Go program that serves net/http/pprof at base, after a collection.
func Heap(ctx context.Context, base string) (uint64, error) {
	var profile []byte
	// Pools give up their contents only at the second collection.
	for range 2 {
		var err error
		if profile, err = Get(ctx, base+"/debug/pprof/heap?gc=1&debug=1"); err != nil {
			return 0, err
		}
	}
	found := heapAlloc.FindSubmatch(profile)
	if found == nil {
		return 0, fmt.Errorf("%s serves no heap profile", base)
	}
	return strconv.ParseUint(string(found[1]), 10, 64)
}
