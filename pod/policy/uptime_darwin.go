package policy

import "golang.org/x/sys/unix"

const uptimeClock = unix.CLOCK_MONOTONIC // here it runs on during sleep

func readBootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
