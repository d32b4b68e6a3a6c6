package shm

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listen calls rang after bytes arrive in a pipe from os.Pipe, until either end is closed.
func Listen(pipe *os.File, rang func()) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	var bytes [64]byte
	for more := true; more; {
		err := conn.Read(func(fd uintptr) bool {
			// An ordinary system call would wake the runtime's monitor thread, which then takes
			// a core from the plugin's threads every 20 µs. This one cannot block.
			n, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&bytes)), uintptr(len(bytes)))
			more = errno == 0 && n > 0
			return errno != unix.EAGAIN
		})
		if err != nil {
			return
		}
		rang()
	}
}
