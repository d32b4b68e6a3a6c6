package wire

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/shm"
)

// Each open device has one sparse file. The host's area, at its start, holds rings, status slots
// and the data of commands. The plugin's holds results and a unified device's buffers.

const (
	areaUnit     = 2 << 20
	maxUnchecked = 16 << 20
	maxHostArea  = 64 << 30
)

// hostFile is the host's view of that file. A nil one, for the portable transport, hands out Go memory.
type hostFile struct {
	file       *os.File
	memory     []byte
	pluginArea int
	pool       *shm.Pool
	unmapOnce  sync.Once
}

func newHostFile() (_ *hostFile, err error) {
	// Twice the machine's memory leaves room for gaps, and costs only addresses.
	area := max(min(2*shm.SystemMemory(), shm.SizeLimit()/2)/areaUnit, 1) * areaUnit
	f := &hostFile{pluginArea: min(area, maxHostArea)}
	if f.file, err = shm.Create("gohal-device", f.pluginArea+area); err != nil {
		return nil, err
	}
	if f.memory, err = shm.Map(f.file); err != nil {
		f.file.Close()
		return nil, err
	}
	f.pool = shm.NewPool(shm.NewHeap(f.memory, 0, f.pluginArea))
	return f, nil
}

// written reports whether a large result is really there. Claiming a range that was never touched
// costs a plugin nothing, and copying it could cost the host all its memory.
func (f *hostFile) written(b command.Block) bool {
	return f == nil || b.Size <= maxUnchecked || !shm.HasHole(f.file, b.Offset, b.Size)
}

func (f *hostFile) get(size int) (shm.Block, error) {
	if f == nil {
		return shm.Block{Bytes: make([]byte, size)}, nil
	}
	return getBlock(f.pool, size)
}

func getBlock(pool *shm.Pool, size int) (shm.Block, error) {
	block, ok := pool.Get(size)
	if !ok {
		return block, errNoSharedMemory(size)
	}
	return block, nil
}

func errNoSharedMemory(size int) error {
	return hal.ErrOutOfMemory.Errorf("no room for %d bytes in the memory that host and plugin share", size)
}

func (f *hostFile) put(block shm.Block) {
	if f != nil {
		f.pool.Put(block)
	}
}

func (f *hostFile) unmap() {
	if f != nil {
		f.unmapOnce.Do(func() {
			shm.Unmap(f.memory)
			f.file.Close()
		})
	}
}

// within returns the bytes of an untrusted block, which must lie in memory[start:end].
func within(memory []byte, start, end int, b command.Block) ([]byte, error) {
	if b.Offset < start || b.Size < 0 || b.Offset > end || b.Size > end-b.Offset {
		return nil, fmt.Errorf("%d bytes at %d are outside the range from %d to %d", b.Size, b.Offset, start, end)
	}
	return memory[b.Offset : b.Offset+b.Size : b.Offset+b.Size], nil
}

// slotHeader opens a status slot. Its words hold positions, so that a slot needs no clearing
// between commands, and nothing meant for one can be taken for another's.
type slotHeader struct {
	cancel atomic.Uint64 // the host's
	_      [120]byte
	stamp  atomic.Uint64 // the plugin's, as are the rest
	status uint32
	size   uint32
}

const (
	slotBody = int(unsafe.Sizeof(slotHeader{}))
	minSlot  = 4 << 10
)

func headerIn(slot []byte) *slotHeader { return (*slotHeader)(unsafe.Pointer(&slot[0])) }
