package compute

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

func yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// PinThread ties the calling goroutine to its thread, and that thread to one core, until the
// goroutine ends. Only Linux can do so.
func PinThread(core int) error {
	runtime.LockOSThread()
	var set unix.CPUSet
	if core >= 0 {
		set.Set(core)
	}
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		runtime.UnlockOSThread()
		return fmt.Errorf("pin a thread to core %d: %w", core, err)
	}
	return nil
}

// adviseHugePages covers every huge page that the block touches, so that blocks smaller than one
// gain too. It is only advice, and a refusal changes nothing but speed.
func adviseHugePages(block []byte) {
	start := uintptr(unsafe.Pointer(&block[0]))
	end := (start + uintptr(len(block)) + hugePage - 1) &^ (hugePage - 1)
	start &^= hugePage - 1
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE)
}
