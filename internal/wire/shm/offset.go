package shm

import "unsafe"

// OffsetIn returns where part starts within whole, or false if it is other memory.
func OffsetIn(whole, part []byte) (int, bool) {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(whole)))
	return int(offset), offset < uintptr(len(whole)) && len(part) <= len(whole)-int(offset)
}
