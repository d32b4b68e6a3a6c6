package wire

import (
	"context"
	"errors"
	"runtime"

	"google.golang.org/protobuf/proto"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/shm"
)

// blocking is what an executor reuses from one blocking command to the next.
type blocking struct {
	ctx     context.Context
	run     hal.Run
	results []command.Result
	body    []byte
}

// commandContext ends when the host cancels the current command. Only Err shows that, as
// [hal.StreamConfig.Inline] allows.
type commandContext struct {
	context.Context
	port port
}

func (c *commandContext) Err() error {
	if c.port.cancelled() {
		return context.Canceled
	}
	return c.Context.Err()
}

// recorded is the stream's error record, as the failure of a Sync or a Download.
type recorded struct{ error }

func (r recorded) Unwrap() error { return r.error }

// answer does a blocking command, unless decoding it failed. Its own error means that it cannot reply.
func (e *executor) answer(c *command.Command, err error) error {
	if err := e.port.begin(c.Slot, e.position); err != nil {
		return err
	}
	if e.body = e.body[:0]; err == nil {
		if err = e.ctx.Err(); err == nil {
			err = e.doBlocking(c)
		}
	}
	if err == nil && len(e.body) > c.Slot.Size-slotBody {
		err = invalid("the reply does not fit its slot")
	}
	if err == nil {
		e.port.reply(command.OK, e.body)
		return nil
	}
	e.device.server.check(err)
	status := command.Failed
	if _, ok := errors.AsType[recorded](err); ok {
		status = command.Recorded
	} else if e.ctx.Err() != nil {
		e.port.reply(command.Cancelled, nil)
		return nil
	}
	body, err := proto.Marshal(errorToProto(err, maxReason))
	e.port.reply(status, body)
	return err
}

func (e *executor) doBlocking(c *command.Command) error {
	switch c.Kind {
	case command.Run:
		return e.doRun(c)
	case command.Map:
		block, err := e.mapped(c.Buffer)
		e.body = command.AppendBlock(e.body, block)
		return err
	}
	if err := e.sync(); err != nil || c.Kind == command.Sync {
		return err
	}
	block, err := e.download(c)
	e.body = command.AppendBlock(e.body, block)
	return err
}

func (e *executor) sync() error {
	err := e.stream.Sync(e.ctx)
	if err != nil && errors.Is(err, e.ctx.Err()) {
		return err
	}
	e.device.server.check(err)
	if err, e.record = joinRecords(e.record, err), nil; err != nil {
		return recorded{err}
	}
	return nil
}

// mapped returns where a buffer is in the shared file.
func (e *executor) mapped(id hal.BufferID) (command.Block, error) {
	memory, err := e.stream.Map(e.ctx, id)
	if err != nil || len(memory) == 0 {
		return command.Block{}, err
	}
	if f := e.device.shared; f != nil {
		if offset, ok := shm.OffsetIn(f.memory, memory); ok && offset >= f.pluginArea {
			return command.Block{Offset: offset, Size: len(memory)}, nil
		}
	}
	return command.Block{}, hal.ErrUnsupported.Errorf("buffer %d is not in memory that the host can reach", id)
}

func (e *executor) download(c *command.Command) (command.Block, error) {
	if c.InPlace {
		if whole, err := e.mapped(c.Buffer); err == nil && c.Offset+c.Size <= whole.Size {
			return command.Block{Offset: whole.Offset + c.Offset, Size: c.Size}, nil
		}
	}
	if c.Size > maxHolding { // see that the buffer has such a last byte before finding that much memory
		if err := e.stream.Download(e.ctx, make([]byte, 1), c.Buffer, c.Offset+c.Size-1); err != nil {
			return command.Block{}, err
		}
	}
	dst, err := e.port.output(c.Size)
	if err == nil {
		err = e.stream.Download(e.ctx, dst, c.Buffer, c.Offset)
	}
	if err != nil {
		return command.Block{}, err
	}
	return e.port.publish(dst)
}

func (e *executor) doRun(c *command.Command) error {
	p, err := e.program(c.Program)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(p)
	defer func() { clear(e.run.Inputs) }()
	if err := e.bindInputs(c); err != nil {
		return err
	}
	e.run.Program, e.run.Keep = p.id, c.Keep
	results, err := e.stream.Run(e.ctx, &e.run)
	if err != nil {
		return err
	}
	e.results = e.results[:0]
	for _, r := range results {
		var block command.Block
		if r.Host != nil {
			if block, err = e.port.publish(r.Host.Bytes()); err != nil {
				return err
			}
		}
		e.results = append(e.results, command.Result{Type: r.Type, Block: block})
	}
	e.body = command.AppendResults(e.body, e.results)
	return nil
}

func (e *executor) bindInputs(c *command.Command) (err error) {
	var data []byte
	if c.Data.Size > 0 {
		if data, err = e.port.data(c.Header, e.position); err != nil {
			return err
		}
	}
	e.run.Inputs = e.run.Inputs[:0]
	for _, in := range c.Inputs {
		arg := hal.Argument{View: in.View}
		if in.OnHost {
			end := in.Offset + in.Type.Size()
			if arg.Host, err = tensor.Wrap(in.Type, data[in.Offset:end:end]); err != nil {
				return err
			}
		}
		e.run.Inputs = append(e.run.Inputs, arg)
	}
	return nil
}
