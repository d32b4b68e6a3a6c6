package wire

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/ring"
	"github.com/gohal/gohal/internal/wire/shm"
)

// ringPort is the plugin's end of a stream in shared memory.
type ringPort struct {
	shared *pluginFile
	ring   *ring.Reader
	bell   *os.File

	slot     []byte
	position uint64
	lent     map[int]*loan // by slot offset
	loan     *loan         // of the current slot
	mu       sync.Mutex    // for output, which a backend may call from its own threads
}

// loan is the blocks that the last reply in a slot may point to.
type loan struct{ blocks []shm.Block }

func newRingPort(shared *pluginFile, offset uint64, bell *os.File) (port, error) {
	memory, err := within(shared.memory, 0, shared.pluginArea, command.Block{Offset: int(offset), Size: ring.Size})
	if err != nil || offset%minSlot != 0 {
		bell.Close()
		return nil, invalid("a ring cannot be at %d", offset)
	}
	one := []byte{1}
	reader := ring.NewReader(memory, func() { _, _ = bell.Write(one) }) // fails only if nobody listens
	return &ringPort{shared: shared, ring: reader, bell: bell, lent: map[int]*loan{}}, nil
}

func (p *ringPort) next() ([]byte, error) {
	batch, err := p.ring.Read()
	if errors.Is(err, ring.ErrClosed) {
		return nil, nil
	}
	return batch, err
}

func (p *ringPort) data(h command.Header, _ uint64) ([]byte, error) {
	data, err := within(p.shared.memory, 0, p.shared.pluginArea, h.Data)
	if err != nil {
		return nil, invalid("a command's data: %v", err)
	}
	if h.Stable {
		p.shared.addRegion(h.Data)
	}
	return data, nil
}

func (p *ringPort) begin(slot command.Block, position uint64) error {
	memory, err := within(p.shared.memory, 0, p.shared.pluginArea, slot)
	if err != nil || slot.Size < minSlot || slot.Offset%shm.Alignment != 0 {
		return fmt.Errorf("a status slot cannot be %d bytes at %d", slot.Size, slot.Offset)
	}
	p.slot, p.position = memory, position
	if p.loan = p.lent[slot.Offset]; p.loan == nil {
		p.loan = &loan{}
		p.lent[slot.Offset] = p.loan
	}
	p.repay(p.loan)
	return nil
}

// repay goes backwards, so that a run like the last gets each result where it was: a device may
// have recorded work for those addresses.
func (p *ringPort) repay(l *loan) {
	for _, block := range slices.Backward(l.blocks) {
		p.shared.pool.Put(block)
	}
	l.blocks = l.blocks[:0]
}

func (p *ringPort) cancelled() bool { return headerIn(p.slot).cancel.Load() == p.position }

func (p *ringPort) output(size int) ([]byte, error) {
	if size == 0 {
		return []byte{}, nil
	}
	block, err := getBlock(p.shared.pool, size)
	if err != nil {
		return nil, err
	}
	if block.Stable {
		p.shared.addRegion(command.Block{Offset: block.Offset, Size: len(block.Bytes)})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.loan.blocks = append(p.loan.blocks, block)
	return block.Bytes[:size:size], nil
}

func (p *ringPort) publish(data []byte) (command.Block, error) {
	if len(data) == 0 {
		return command.Block{}, nil
	}
	for _, block := range slices.Backward(p.loan.blocks) {
		if offset, ok := shm.OffsetIn(block.Bytes, data); ok {
			return command.Block{Offset: block.Offset + offset, Size: len(data)}, nil
		}
	}
	shared, err := p.output(len(data))
	if err != nil {
		return command.Block{}, err
	}
	copy(shared, data)
	return p.publish(shared)
}

func (p *ringPort) reply(status command.Status, body []byte) {
	if status != command.OK || p.cancelled() {
		p.repay(p.loan) // nobody will read them
	}
	header := headerIn(p.slot)
	header.status, header.size = uint32(status), uint32(copy(p.slot[slotBody:], body))
	header.stamp.Store(p.position)
}

func (p *ringPort) drop(slotOffset int) {
	if l := p.lent[slotOffset]; l != nil {
		p.repay(l)
	}
}

func (p *ringPort) finish(position uint64) { p.ring.Finish(position) }
func (p *ringPort) interrupt()             { p.ring.Close() }

func (p *ringPort) close() {
	for _, l := range p.lent {
		p.repay(l)
	}
	p.bell.Close()
}
