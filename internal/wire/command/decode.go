package command

import (
	"encoding/binary"
	"errors"

	"github.com/gohal/gohal/hal"
)

// ErrFraming reports bytes that cannot be cut into commands, so that nothing after them is usable.
var ErrFraming = errors.New("a command has an impossible size")

// Next returns the first command of a batch.
func Next(batch []byte) ([]byte, error) {
	if len(batch) < headerSize {
		return nil, ErrFraming
	}
	size := binary.LittleEndian.Uint32(batch)
	if size < headerSize || uint64(size) > uint64(len(batch)) {
		return nil, ErrFraming
	}
	return batch[:size], nil
}

// Decoder decodes commands into memory that it reuses.
type Decoder struct {
	command Command
	r       reader
}

// Decode takes what Next returned. The command is valid until the next call, and while b is. With
// an error it still has its Header, so that whoever waits for it can be told.
func (d *Decoder) Decode(b []byte) (*Command, error) {
	c, r, flags := &d.command, &d.r, b[headerSize-1]
	r.rest, r.err, r.pool = b[headerSize:], nil, r.pool[:0]
	c.Header = Header{Kind: Kind(b[headerSize-2]), Stable: flags&flagStable != 0}
	if flags&flagSlot != 0 {
		c.Slot = r.block()
	}
	if flags&flagData != 0 {
		c.Data = r.block()
	}
	if flags > flagSlot|flagData|flagStable {
		r.fail(Unknown("command flags %#x", flags))
	}
	d.body()
	if r.err == nil && c.Kind.Blocking() != (c.Slot.Size > 0) {
		r.malformed("a status slot is missing or not wanted")
	}
	return c, r.finish()
}

func (d *Decoder) body() {
	c, r := &d.command, &d.r
	switch c.Kind {
	case Launch:
		r.op(&c.Op)
		c.In, c.Out = r.views(c.In), r.views(c.Out)
	case Replay:
		c.Program = hal.ProgramID(r.uint())
		c.In, c.Out = r.views(c.In), r.views(c.Out)
	case Alloc:
		c.Buffer, c.Size = hal.BufferID(r.uint()), r.size()
	case Free, Stamp, Map:
		c.Buffer = hal.BufferID(r.uint())
	case Upload:
		c.Buffer, c.Offset, c.Size, c.Bytes = hal.BufferID(r.uint()), r.size(), r.size(), nil
		if c.Data.Size == 0 {
			c.Bytes = r.bytes(c.Size)
		} else if c.Size > c.Data.Size {
			r.malformed("an upload is larger than its data")
		}
	case Download:
		c.Buffer, c.Offset, c.Size, c.InPlace = hal.BufferID(r.uint()), r.size(), r.size(), r.uint() != 0
	case After:
		c.Event = hal.Event{Stream: hal.StreamID(r.uint()), Count: r.uint()}
	case Run:
		d.run()
	case Drop:
		c.Offset = r.size()
	case Record, Sync:
	default:
		r.fail(Unknown("command %d", c.Kind))
	}
}

func (d *Decoder) run() {
	c, r := &d.command, &d.r
	c.Program, c.Inputs, c.Keep = hal.ProgramID(r.uint()), c.Inputs[:0], c.Keep[:0]
	for n := r.count(); n > 0 && r.err == nil; n-- {
		var in Input
		switch form := r.byte(); form {
		case 0:
			r.view(&in.View)
		case 1:
			in.OnHost, in.Type, in.Offset = true, r.staticType(), r.size()
			if r.err == nil && in.Offset+in.Type.Size() > c.Data.Size {
				r.malformed("an input lies outside the command's data")
			}
		default:
			r.fail(Unknown("form %d of an input", form))
		}
		c.Inputs = append(c.Inputs, in)
	}
	for range r.count() {
		c.Keep = append(c.Keep, hal.BufferID(r.uint()))
	}
}

// DecodeBlock reads the reply to a Download or a Map.
func DecodeBlock(body []byte) (Block, error) {
	r := reader{rest: body}
	block := r.block()
	return block, r.finish()
}

// DecodeResults reads the reply to a Run into results[:0]. The shapes are new memory.
func DecodeResults(results []Result, body []byte) ([]Result, error) {
	r := reader{rest: body}
	results = results[:0]
	for n := r.count(); n > 0 && r.err == nil; n-- {
		results = append(results, Result{Type: r.staticType(), Block: r.block()})
	}
	return results, r.finish()
}
