package window

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const readWrite = unix.PROT_READ | unix.PROT_WRITE

// Open returns a window on memory that is part of a shared mapping.
func Open(memory []byte) (*Window, error) {
	lead := int(address(memory) % uintptr(os.Getpagesize()))
	pages, _ := wholePages(make([]byte, lead+len(memory)+Slack()), lead+len(memory))
	// An old size of 0 maps the same pages again. That goes elsewhere first, since a fixed mremap
	// may unmap its target before it finds that the source is not shared.
	twin, _, errno := unix.Syscall6(unix.SYS_MREMAP,
		address(memory)-uintptr(lead), 0, uintptr(len(pages)), unix.MREMAP_MAYMOVE, 0, 0)
	if errno != 0 {
		return nil, errno
	}
	if err := move(twin, pages); err != nil {
		return nil, err
	}
	return &Window{Bytes: pages[lead:][:len(memory):len(memory)], pages: pages}, nil
}

// OpenPrivate returns a window of size bytes, at an offset in private memory that the caller alone
// uses until it is closed. Its contents are lost.
func OpenPrivate(memory []byte, size int) (w *Window, offset int, err error) {
	pages, offset := wholePages(memory, size)
	if err = replace(pages, unix.MAP_SHARED); err == nil {
		w, err = Open(pages[:size])
	}
	if err != nil {
		mustBePrivate(pages)
		return nil, 0, err
	}
	w.borrowed = pages
	return w, offset, nil
}

// Detach gives the window private pages, with the contents that it has now.
func (w *Window) Detach() {
	w.detaching.Do(func() {
		twin, err := unix.MmapPtr(-1, 0, nil, uintptr(len(w.pages)), readWrite, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			mustBePrivate(w.pages)
		} else {
			copy(unsafe.Slice((*byte)(twin), len(w.pages))[address(w.Bytes)-address(w.pages):], w.Bytes)
			_ = move(uintptr(twin), w.pages) // it leaves zeros if it fails
		}
	})
}

// Close detaches the window. Memory that was given to [OpenPrivate] loses its contents.
func (w *Window) Close() {
	w.Detach()
	w.closing.Do(func() {
		if w.borrowed != nil {
			mustBePrivate(w.borrowed)
		}
	})
}

// move puts a mapping in place of pages, in one step. If it fails, they are private and zero.
func move(mapping uintptr, pages []byte) error {
	size := uintptr(len(pages))
	_, _, errno := unix.Syscall6(unix.SYS_MREMAP,
		mapping, size, size, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED, address(pages), 0)
	if errno == 0 {
		return nil
	}
	_, _, _ = unix.Syscall(unix.SYS_MUNMAP, mapping, size, 0)
	mustBePrivate(pages)
	return errno
}

// replace makes the system call itself: turning its result into a pointer to the Go heap, as
// unix.MmapPtr does, is fatal in a program built with -race.
func replace(pages []byte, flags int) error {
	_, _, errno := unix.Syscall6(unix.SYS_MMAP, address(pages), uintptr(len(pages)), readWrite,
		uintptr(flags|unix.MAP_ANONYMOUS|unix.MAP_FIXED), ^uintptr(0), 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// mustBePrivate panics if the kernel cannot map memory any more: the Go heap would have a hole.
func mustBePrivate(pages []byte) {
	if err := replace(pages, unix.MAP_PRIVATE); err != nil {
		panic(fmt.Sprintf("gohal: out of memory for mappings: %v", err))
	}
}
