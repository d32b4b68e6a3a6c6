package sdk

import (
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

// buffer is counted, so that freeing it on one stream cannot pull it from under another.
type buffer struct {
	allocation
	size  int
	users atomic.Int32
}

type bufferTable struct {
	mu   sync.Mutex
	byID map[hal.BufferID]*buffer
}

// newBuffer makes a buffer under an id that is not in use.
func (s *stream) newBuffer(id hal.BufferID, size int) (Block, error) {
	block, err := s.alloc(size, true)
	if err != nil {
		return Block{}, err
	}
	b := &buffer{allocation: block, size: size}
	b.users.Store(1)
	s.buffers.mu.Lock()
	defer s.buffers.mu.Unlock()
	if id == 0 || s.buffers.byID[id] != nil {
		s.free(block)
		return Block{}, hal.ErrInvalidArgument.Errorf("buffer id %d is zero or in use", id)
	}
	s.buffers.byID[id] = b
	return block.Slice(0, size), nil
}

func (s *stream) freeBuffer(id hal.BufferID) {
	s.buffers.mu.Lock()
	b := s.buffers.byID[id]
	delete(s.buffers.byID, id)
	s.buffers.mu.Unlock()
	if b != nil {
		s.releaseBuffer(b)
	}
}

func (s *stream) releaseBuffer(b *buffer) {
	if b.users.Add(-1) == 0 {
		s.free(b.allocation)
	}
}

// useBuffer returns a buffer's memory, which stays until the command ends.
func (s *stream) useBuffer(id hal.BufferID) (Block, error) {
	s.buffers.mu.Lock()
	defer s.buffers.mu.Unlock()
	b := s.buffers.byID[id]
	if b == nil {
		return Block{}, hal.ErrInvalidArgument.Errorf("buffer %d does not exist, or was freed", id)
	}
	b.users.Add(1)
	s.inUse = append(s.inUse, b)
	return b.Slice(0, b.size), nil
}

// useRange is useBuffer for size bytes from offset on.
func (s *stream) useRange(id hal.BufferID, offset, size int) (Block, error) {
	block, err := s.useBuffer(id)
	if err != nil {
		return Block{}, err
	}
	if offset < 0 || offset > block.Size || size > block.Size-offset {
		return Block{}, hal.ErrInvalidArgument.Errorf("%d bytes at offset %d reach outside a buffer of %d",
			size, offset, block.Size)
	}
	return block.Slice(offset, size), nil
}

// useView is useBuffer for a view. A contiguous one comes without strides.
func (s *stream) useView(view *hal.View) (Tensor, error) {
	block, err := s.useBuffer(view.Buffer)
	if err == nil {
		err = view.Check(block.Size)
	}
	if err != nil {
		return Tensor{}, err
	}
	start, end := view.Extent()
	t := Tensor{view.Layout, block.Slice(start, end-start)}
	if t.Offset -= start / t.DType.Size(); view.Contiguous() {
		t.Strides, t.Offset = nil, 0
	}
	return t, nil
}
