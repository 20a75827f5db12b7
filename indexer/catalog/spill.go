package catalog

import (
	"runtime"
	"unsafe"
)

// Spill moves bytes out of the heap. It returns a read-only copy of the
// parts, end to end, and what frees it; or nil if they have to stay.
type Spill func(parts ...[]byte) (joined []byte, free func())

// array is a slice seen as bytes, which can be moved.
type array struct {
	bytes  []byte
	moveTo func([]byte)
}

// arrayAt takes only elements that hold no pointer.
func arrayAt[T byte | uint32 | term | row](slice *[]T) array {
	return array{
		unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(*slice))), len(*slice)*int(unsafe.Sizeof(*new(T)))),
		func(to []byte) { *slice = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(to))), len(*slice)) },
	}
}

// spillFor moves arrays out of the heap for as long as their owner is reachable.
// Those with the widest elements come first, so that all stay aligned.
func spillFor[Owner any](owner *Owner, spill Spill, arrays ...array) {
	if spill == nil {
		return
	}
	parts := make([][]byte, len(arrays))
	for i, a := range arrays {
		parts[i] = a.bytes
	}
	joined, free := spill(parts...)
	if joined == nil {
		return
	}
	runtime.AddCleanup(owner, func(free func()) { free() }, free)
	for _, a := range arrays {
		a.moveTo(joined)
		joined = joined[len(a.bytes):]
	}
}
