package wire

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/wire/command"
)

// port is the plugin's end of a carrier. Only interrupt may overlap other calls.
type port interface {
	// next waits for whole commands, and returns a private copy. After interrupt it returns nil.
	next() ([]byte, error)
	// data returns the host's bytes that go with a command.
	data(h command.Header, position uint64) ([]byte, error)
	// begin starts a blocking command. The next four methods are about that.
	begin(slot command.Block, position uint64) error
	cancelled() bool
	// output returns memory for bytes that go to the host.
	output(size int) ([]byte, error)
	// publish returns the block under which the host finds data, which is best memory from output.
	publish(data []byte) (command.Block, error)
	reply(status command.Status, body []byte)
	// drop takes back the output of the last reply in a slot.
	drop(slotOffset int)
	// finish reports that the commands up to position are done.
	finish(position uint64)
	interrupt()
	close()
}

// executor does one stream's commands, on a thread of its own.
type executor struct {
	device *servedDevice
	port   port
	stream hal.Stream
	origin hal.Event // recorded at the start: the host's event n is the backend's n after it

	life     context.Context
	end      context.CancelFunc
	admitted chan struct{} // closed when it may touch the port
	stopped  chan struct{}
	closeErr error

	decoder  command.Decoder
	position uint64
	record   error // failures that never reached the backend's error record, with those before them
	blocking

	eventMu sync.Mutex
	reached uint64        // the host's last event that is
	moved   chan struct{} // if not nil, closed when reached rises
}

// startExecutor takes over the port, also if it fails.
func startExecutor(d *servedDevice, p port) (*executor, error) {
	e := &executor{device: d, port: p, admitted: make(chan struct{}), stopped: make(chan struct{})}
	e.life, e.end = context.WithCancel(d.life)
	e.ctx, e.run.Memory = &commandContext{e.life, p}, p.output
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that what the backend did to the thread ends with it
		defer close(e.stopped)
		defer p.close()
		defer e.end()
		err := e.open()
		if started <- err; err == nil {
			e.serve()
		}
		if e.stream != nil {
			e.closeErr = e.stream.Close(context.Background())
		}
	}()
	if err := <-started; err != nil {
		<-e.stopped
		return nil, err
	}
	return e, nil
}

func (e *executor) open() error {
	stream, err := e.device.handle.NewStream(e.life, hal.StreamConfig{Inline: true})
	if err != nil {
		return err
	}
	e.stream = stream
	e.origin, err = stream.Record()
	return err
}

func (e *executor) stop() {
	e.end()
	e.port.interrupt()
}

func (e *executor) serve() {
	select {
	case <-e.admitted:
	case <-e.life.Done():
	}
	for e.life.Err() == nil {
		batch, err := e.port.next()
		if err == nil {
			err = e.doBatch(batch)
		}
		if err != nil {
			e.device.server.die(hal.ErrDeviceLost.Errorf("the host broke the protocol: %v", err))
			return
		}
	}
}

// doBatch fails only if the stream cannot go on.
func (e *executor) doBatch(batch []byte) error {
	for len(batch) > 0 && e.life.Err() == nil {
		encoded, err := command.Next(batch)
		if err != nil {
			return err
		}
		batch, e.position = batch[len(encoded):], e.position+uint64(len(encoded))
		c, err := e.decoder.Decode(encoded)
		if c.Slot.Size > 0 {
			if err := e.answer(c, err); err != nil {
				return err
			}
		} else {
			if err == nil {
				err = e.doQueued(c)
			}
			if err != nil {
				e.noteFailure(err)
			}
		}
		if e.port.finish(e.position); c.Kind == command.Record {
			e.announce() // only now, or the host could see what follows an event before the event
		}
	}
	return nil
}

// noteFailure adds to the error record, behind whatever the backend has in its own.
func (e *executor) noteFailure(err error) {
	e.device.server.check(err)
	earlier := e.stream.Sync(e.life)
	e.device.server.check(earlier)
	e.record = joinRecords(joinRecords(e.record, earlier), err)
}

func (e *executor) doQueued(c *command.Command) error {
	switch c.Kind {
	case command.Launch:
		return e.stream.Launch(&c.Op, c.In, c.Out)
	case command.Alloc:
		return e.stream.Alloc(c.Buffer, c.Size)
	case command.Free:
		return e.stream.Free(c.Buffer)
	case command.Stamp:
		return e.stream.Stamp(c.Buffer)
	case command.Upload:
		return e.upload(c)
	case command.Replay:
		p, err := e.program(c.Program)
		if err != nil {
			return err
		}
		defer runtime.KeepAlive(p)
		return e.stream.Replay(p.id, c.In, c.Out)
	case command.Record:
		return e.recordEvent()
	case command.After:
		return e.after(c.Event)
	case command.Drop:
		e.port.drop(c.Offset)
	}
	return nil
}

func (e *executor) program(id hal.ProgramID) (*program, error) {
	if p := e.device.programs.get(uint64(id)); p != nil {
		return p, nil
	}
	return nil, invalid("there is no program %d", id)
}

func (e *executor) upload(c *command.Command) error {
	src := c.Bytes
	if c.Data.Size > 0 {
		data, err := e.port.data(c.Header, e.position)
		if err != nil {
			return err
		}
		src = data[:c.Size]
	}
	return e.stream.Upload(e.life, c.Buffer, c.Offset, src)
}

// recordEvent waits for the event, because the host takes it as reached once the command is done.
func (e *executor) recordEvent() error {
	event, err := e.stream.Record()
	if handle := e.device.handle; err == nil && !handle.Reached(event) {
		err = handle.Wait(e.life, event)
	}
	return err
}

// announce lets other streams past the next event.
func (e *executor) announce() {
	e.eventMu.Lock()
	defer e.eventMu.Unlock()
	if e.reached++; e.moved != nil {
		close(e.moved)
		e.moved = nil
	}
}

// after waits here first: the other stream may not yet have told the backend of the event.
func (e *executor) after(event hal.Event) error {
	source := e.device.streams.get(uint64(event.Stream))
	if source == nil {
		return nil
	}
	for moved := source.before(event.Count); moved != nil; moved = source.before(event.Count) {
		if source == e {
			return invalid("a stream cannot wait for its own event %d, which is still to come", event.Count)
		}
		select {
		case <-moved:
		case <-source.stopped:
			return nil
		case <-e.life.Done():
			return errors.New("the stream is closed")
		}
	}
	return e.stream.After(hal.Event{Stream: source.origin.Stream, Count: source.origin.Count + event.Count})
}

// before returns nil if an event is reached, and else a channel that is closed when another is.
func (e *executor) before(count uint64) <-chan struct{} {
	e.eventMu.Lock()
	defer e.eventMu.Unlock()
	if e.reached >= count {
		return nil
	}
	if e.moved == nil {
		e.moved = make(chan struct{})
	}
	return e.moved
}
