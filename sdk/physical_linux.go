package sdk

import "golang.org/x/sys/unix"

// physicalMemory returns the bytes of the machine's memory, or 0.
func physicalMemory() int {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int(info.Totalram) * int(info.Unit)
}
