// Package window shows a device's memory through a slice of the Go heap, by mapping its pages over
// those of the slice. The garbage collector then sees every slice that a user cuts from it, which it
// cannot for memory outside the heap; and when the device's memory goes, the slice gets private
// pages again. So it never dangles, and never shows a later buffer.
package window

import (
	"os"
	"sync"
	"unsafe"
)

// Window is Go memory that shares pages with a device until it is detached. It must be closed
// before it is dropped, since the Go runtime takes the pages of its heap for private ones.
type Window struct {
	// Bytes is the memory. It keeps its contents when the window is detached.
	Bytes []byte

	pages    []byte // of the Go heap, around Bytes
	borrowed []byte // pages of the device that were private before

	detaching, closing sync.Once
}

// Slack returns the bytes by which memory for [OpenPrivate] must exceed the window.
func Slack() int { return 2 * os.Getpagesize() }

func address(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// wholePages returns the first pages within memory that hold size bytes, and where they start.
func wholePages(memory []byte, size int) (pages []byte, offset int) {
	page := os.Getpagesize()
	offset = int(-address(memory) % uintptr(page))
	return memory[offset:][:(size+page-1)/page*page], offset
}
