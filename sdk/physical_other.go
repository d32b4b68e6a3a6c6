//go:build !linux

package sdk

// physicalMemory returns the bytes of the machine's memory, or 0.
func physicalMemory() int { return 0 }
