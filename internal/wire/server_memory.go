package wire

import (
	"cmp"
	"os"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/shm"
)

// pluginFile is the plugin's view of a device's shared file.
type pluginFile struct {
	memory     []byte
	pluginArea int
	heap       *shm.Heap
	pool       *shm.Pool

	mu      sync.RWMutex
	regions []command.Block // the stable blocks of both sides, in order
}

var _ hal.HostMemory = (*pluginFile)(nil)

func mapPluginFile(file *os.File, pluginArea uint64) (*pluginFile, error) {
	memory, err := shm.Map(file)
	if err != nil {
		return nil, hal.ErrOutOfMemory.Errorf("%v", err)
	}
	if page := os.Getpagesize(); pluginArea >= uint64(len(memory)) || int(pluginArea)%page != 0 || len(memory)%page != 0 {
		shm.Unmap(memory)
		return nil, invalid("a shared file of %d bytes cannot be split at %d", len(memory), pluginArea)
	}
	heap := shm.NewHeap(memory, int(pluginArea), len(memory))
	return &pluginFile{memory: memory, pluginArea: int(pluginArea), heap: heap, pool: shm.NewPool(heap)}, nil
}

func (f *pluginFile) unmap() {
	if f != nil {
		shm.Unmap(f.memory)
	}
}

func (f *pluginFile) Alloc(size int) ([]byte, error) {
	// The file has room for twice the machine's memory, but touching that much would bring the OOM killer.
	if size <= (len(f.memory)-f.pluginArea)/2 {
		if offset, ok := f.heap.Alloc(size); ok {
			return f.memory[offset : offset+size : offset+max(size, 1)], nil // with no capacity it would lose its address
		}
	}
	return nil, errNoSharedMemory(size)
}

func (f *pluginFile) Free(memory []byte) {
	if offset, ok := shm.OffsetIn(f.memory, memory); ok {
		f.heap.Free(offset, len(memory))
	}
}

func (f *pluginFile) Region(data []byte) []byte {
	offset, ok := shm.OffsetIn(f.memory, data)
	if !ok {
		return nil
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if i := f.firstEndingAfter(offset); i < len(f.regions) {
		if r := f.regions[i]; r.Offset <= offset && offset+len(data) <= r.Offset+r.Size {
			return f.memory[r.Offset : r.Offset+r.Size : r.Offset+r.Size]
		}
	}
	return nil
}

func (f *pluginFile) firstEndingAfter(offset int) int {
	i, _ := slices.BinarySearchFunc(f.regions, offset, func(r command.Block, offset int) int {
		return cmp.Compare(r.Offset+r.Size-1, offset)
	})
	return i
}

// addRegion notes a stable block within the file, unless it overlaps one that is known.
func (f *pluginFile) addRegion(b command.Block) {
	if page := os.Getpagesize(); b.Size == 0 || (b.Offset|b.Size)&(page-1) != 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.firstEndingAfter(b.Offset); i == len(f.regions) || f.regions[i].Offset >= b.Offset+b.Size {
		f.regions = slices.Insert(f.regions, i, b)
	}
}
