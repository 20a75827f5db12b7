package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// refused closes what Landlock leaves open, on some kernels or on all.
var refused = []string{
	// The kernel's keyrings, other processes, and ways round this filter.
	"add_key", "keyctl", "request_key", "ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd",
	"perf_event_open", "bpf", "io_uring_setup", "unshare", "setns",
	// Changes to a file that the command may not open.
	"chown", "lchown", "fchownat", "truncate", "setxattr", "lsetxattr", "removexattr", "lremovexattr",
}

// ignored calls succeed and do nothing, as on a file system without modes:
// refusing them would fail every program that copies a file.
var ignored = []string{"chmod", "fchmodat"}

// Newer calls are reported missing, as on an older kernel: they include more
// ways to change a file, and C libraries fall back from all of them.
const lastKnownSyscall = 451

// syscallFilter is written out because the seccomp library's own filters let
// through every call made in another architecture's convention.
func syscallFilter() ([]bpf.RawInstruction, error) {
	info, err := arch.GetInfo("")
	if err != nil || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, fmt.Errorf("that takes amd64 or arm64, not %s", runtime.GOARCH)
	}
	var (
		loadNumber   = bpf.LoadAbsolute{Off: 0, Size: 4}
		loadArch     = bpf.LoadAbsolute{Off: 4, Size: 4}
		loadArgument = bpf.LoadAbsolute{Off: 16, Size: 4}
		allow        = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
		deny         = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
		pretend      = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO}
		missing      = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	)
	ifEqual := func(value int, then ...bpf.Instruction) []bpf.Instruction {
		return append([]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(value), SkipFalse: uint8(len(then))}}, then...)
	}
	onlyWith := func(name string, firstArguments ...int) []bpf.Instruction {
		check := []bpf.Instruction{loadArgument}
		for _, value := range firstArguments {
			check = append(check, ifEqual(value, allow)...)
		}
		return ifEqual(info.SyscallNames[name], append(check, deny)...)
	}
	program := []bpf.Instruction{
		loadArch, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(info.ID), SkipTrue: 1}, missing,
		loadNumber, bpf.JumpIf{Cond: bpf.JumpLessOrEqual, Val: lastKnownSyscall, SkipTrue: 1}, missing,
	}
	for _, name := range slices.Concat(refused, ignored) {
		if number, known := info.SyscallNames[name]; known && slices.Contains(ignored, name) {
			program = append(program, ifEqual(number, pretend)...)
		} else if known {
			program = append(program, ifEqual(number, deny)...)
		}
	}
	// Unix sockets lead to the keyring, and netlink lists the pod's connections.
	program = append(program, onlyWith("socket", unix.AF_INET, unix.AF_INET6)...)
	program = append(program, onlyWith("prlimit64", 0)...) // its own limits only
	return bpf.Assemble(append(program, allow))
}

func loadSyscallFilter() error {
	filter, err := syscallFilter()
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("load the seccomp filter: %w", errno)
	}
	return nil
}
