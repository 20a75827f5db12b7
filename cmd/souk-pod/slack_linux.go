package main

/*
#include <sys/prctl.h>

// Go's monitor thread wakes every 20 µs whenever the pod stirs, which costs a twelfth of a busy pod's
// processor time. A millisecond of slack lets the kernel skip most of those wakes. Threads
// inherit it, and that one starts before any Go code, so it is set here.
__attribute__((constructor)) static void slacken_timers(void) { prctl(PR_SET_TIMERSLACK, 1000000UL); }
*/
import "C"
