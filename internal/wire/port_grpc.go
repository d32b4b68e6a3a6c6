package wire

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/pb"
	"github.com/gohal/gohal/internal/wire/ring"
)

// grpcPort is the plugin's end of a stream on the portable transport.
type grpcPort struct {
	incoming, outgoing signal
	served             atomic.Bool
	interrupted        atomic.Bool

	position  uint64 // of the current blocking command
	published int    // bytes attached to its reply

	mu       sync.Mutex
	commands []byte
	parts    map[uint64][][]byte // the data of commands, by position
	cancels  map[uint64]bool
	done     uint64
	response *pb.ExchangeResponse // the next to send
}

func newGRPCPort() *grpcPort {
	return &grpcPort{
		incoming: newSignal(), outgoing: newSignal(),
		parts: map[uint64][][]byte{}, cancels: map[uint64]bool{}, response: &pb.ExchangeResponse{},
	}
}

// serve moves messages until the host ends the call.
func (p *grpcPort) serve(first *pb.ExchangeRequest, call pb.PluginService_ExchangeServer) error {
	if p.served.Swap(true) {
		return invalid("the stream has had its Exchange call")
	}
	failed := make(chan error, 1)
	go func() {
		for request, err := first, error(nil); ; request, err = call.Recv() {
			if err == nil {
				err = p.receive(request)
			}
			if err != nil {
				failed <- err
				return
			}
		}
	}()
	for {
		select {
		case err := <-failed:
			return err
		case <-p.outgoing:
			if err := p.send(call); err != nil {
				return err
			}
		}
	}
}

func (p *grpcPort) receive(request *pb.ExchangeRequest) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range request.GetAttachments() {
		if a.GetPosition() > p.done {
			p.parts[a.GetPosition()] = append(p.parts[a.GetPosition()], a.GetData())
		}
	}
	if p.commands = append(p.commands, request.GetCommands()...); len(p.commands) > ring.Capacity {
		return invalid("more than %d bytes of commands are waiting", ring.Capacity)
	}
	for _, position := range request.GetCancel() {
		if position > p.done {
			p.cancels[position] = true
		}
	}
	p.incoming.raise()
	return nil
}

func (p *grpcPort) send(call pb.PluginService_ExchangeServer) (err error) {
	p.mu.Lock()
	response := p.response
	response.Done, p.response = p.done, &pb.ExchangeResponse{}
	p.mu.Unlock()
	response.Attachments, err = sendAhead(response.GetAttachments(), func(parts []*pb.Attachment) error {
		return call.Send(&pb.ExchangeResponse{Attachments: parts})
	})
	if err != nil {
		return err
	}
	return call.Send(response)
}

func (p *grpcPort) next() ([]byte, error) {
	for !p.interrupted.Load() {
		p.mu.Lock()
		batch := p.commands
		p.commands = nil
		maps.DeleteFunc(p.parts, func(position uint64, _ [][]byte) bool { return position <= p.done })
		maps.DeleteFunc(p.cancels, func(position uint64, _ bool) bool { return position <= p.done })
		p.mu.Unlock()
		if len(batch) > 0 {
			return batch, nil
		}
		<-p.incoming
	}
	return nil, nil
}

func (p *grpcPort) data(h command.Header, position uint64) ([]byte, error) {
	p.mu.Lock()
	parts := p.parts[position]
	delete(p.parts, position)
	p.mu.Unlock()
	data := joinParts(parts)
	if len(data) != h.Data.Size {
		return nil, invalid("%d bytes came with a command that has %d", len(data), h.Data.Size)
	}
	return data, nil
}

func (p *grpcPort) begin(_ command.Block, position uint64) error {
	p.position, p.published = position, 0
	return nil
}

func (p *grpcPort) cancelled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cancels[p.position]
}

func (p *grpcPort) output(size int) ([]byte, error) { return tensor.AlignedBytes(size), nil }

func (p *grpcPort) publish(data []byte) (command.Block, error) {
	block := command.Block{Offset: p.published, Size: len(data)}
	p.published += len(data)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.response.Attachments = attach(p.response.Attachments, p.position, data)
	return block, nil
}

func (p *grpcPort) reply(status command.Status, body []byte) {
	reply := &pb.Reply{Position: p.position, Status: uint32(status), Body: append([]byte(nil), body...)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.response.Replies = append(p.response.Replies, reply)
}

func (p *grpcPort) drop(int) {}

func (p *grpcPort) finish(position uint64) {
	p.mu.Lock()
	p.done = position
	p.mu.Unlock()
	p.outgoing.raise()
}

func (p *grpcPort) interrupt() {
	p.interrupted.Store(true)
	p.incoming.raise()
}

func (p *grpcPort) close() {}
