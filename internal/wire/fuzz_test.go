package wire

import (
	"cmp"
	"context"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/testgraph"
	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/pb"
	"github.com/gohal/gohal/internal/wire/shm"
)

type requestWriter struct{ *pb.CompileRequest }

func (w requestWriter) Write(p []byte) (int, error) {
	w.Weights = append(w.Weights, p...)
	return len(p), nil
}

func requestFor(t testing.TB, g *graph.Graph) *pb.CompileRequest {
	constants := g.Constants()
	encoded, err := graphToProto(g, constants)
	if err != nil {
		t.Fatal(err)
	}
	s := ship(constants, false)
	request := &pb.CompileRequest{Graph: encoded, Constants: s.constants}
	if err := writeOut(requestWriter{request}, s.loose, s.looseSize); err != nil {
		t.Fatal(err)
	}
	return request
}

func graphIn(request *pb.CompileRequest) (*graph.Graph, error) {
	return decodeProgram(request, []*weights{{memory: request.GetWeights()}})
}

func TestGraphsKeepTheirNodesAndTypes(t *testing.T) {
	for seed := range uint64(200) {
		sent := requestFor(t, testgraph.New(seed, testgraph.Options{}).Graph)
		g, err := graphIn(sent)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if !proto.Equal(requestFor(t, g), sent) {
			t.Errorf("seed %d: the graph changed", seed)
		}
	}
}

func FuzzGraph(f *testing.F) {
	for seed := range uint64(60) {
		request := requestFor(f, testgraph.New(seed, testgraph.Options{Steps: 1 + int(seed%3)}).Graph)
		if b, err := proto.Marshal(request); err == nil && len(b) < 2000 {
			f.Add(b)
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var query pb.Query
		if proto.Unmarshal(b, &query) == nil {
			_, _ = queryFromProto(&query)
		}
		var request pb.CompileRequest
		if proto.Unmarshal(b, &request) != nil {
			return
		}
		if g, err := graphIn(&request); err == nil {
			if _, err := graphIn(requestFor(t, g)); err != nil {
				t.Fatalf("a graph that was taken is refused the second time: %v", err)
			}
		}
	})
}

// FuzzReply has the host read a status slot that holds anything, as the reply to each kind of call.
func FuzzReply(f *testing.F) {
	const area = 4096
	outputs := []hal.Type{tensor.TypeOf(hal.Float32, tensor.Dynamic, 3), {DType: hal.Bool, Unranked: true}}
	results := command.AppendResults(nil, []command.Result{
		{Type: tensor.TypeOf(hal.Float32, 2, 3), Block: command.Block{Offset: area, Size: 24}},
		{Type: tensor.TypeOf(hal.Bool), Block: command.Block{Offset: area + 64, Size: 1}},
	})
	failure, _ := proto.Marshal(errorToProto(invalid("no"), maxReason))
	block := command.AppendBlock(nil, command.Block{Offset: area, Size: 8})
	f.Add(uint32(command.OK), uint32(len(results)), results)
	f.Add(uint32(command.OK), uint32(len(block)), block)
	f.Add(uint32(command.Recorded), uint32(len(failure)), failure)

	shared := &hostFile{memory: tensor.AlignedBytes(2 * area), pluginArea: area}
	s := &stream{device: &device{life: context.Background()}, carrier: &ringCarrier{shared: shared}}
	f.Fuzz(func(t *testing.T, status, size uint32, body []byte) {
		slot := &slot{block: shm.Block{Bytes: shared.memory[:area]}}
		clear(slot.block.Bytes)
		copy(slot.block.Bytes[slotBody:], body)
		headerIn(slot.block.Bytes).status, headerIn(slot.block.Bytes).size = status, size
		_, body, err := s.replyOf(slot)
		if err != nil {
			return
		}
		if data, err := s.blockOf(slot, body); err == nil && len(data) > 0 {
			if _, ok := shm.OffsetIn(shared.memory[area:], data); !ok {
				t.Fatal("the reply points outside the plugin's area")
			}
		}
		results, _ := s.readResults(slot, body, &hal.Run{}, outputs)
		for i, r := range results {
			if r.Host.Check() != nil || !outputs[i].Admits(r.Host.Type()) {
				t.Fatalf("result %d is %v", i, r.Host)
			}
		}
	})
}

// RunBatch has an executor do a batch of commands, on a new device whose program 9 is g, and
// returns the replies. It is here for tests that need package sdk, which imports this one.
func RunBatch(t testing.TB, backend hal.Backend, g *graph.Graph, batch []byte) []*pb.Reply {
	s := newServer(backend, nil)
	s.die = func(err error) { t.Fatal(err) }
	d, err := s.open(t.Context(), &pb.OpenDeviceRequest{Options: hal.Options{hal.OptionMemoryLimit: "1048576"}})
	if err != nil {
		t.Fatal(err)
	}
	defer d.close()
	id, err := d.handle.Compile(t.Context(), g)
	if err != nil {
		t.Fatal(err)
	}
	port := newGRPCPort()
	e := &executor{device: d, port: port, life: d.life}
	e.ctx = &commandContext{d.life, port}
	if err := cmp.Or(d.programs.add(t.Context(), 9, &program{id: id}), e.open()); err != nil {
		t.Fatal(err)
	}
	defer e.stream.Close(t.Context())
	_ = e.doBatch(batch) // bad framing ends it early
	return port.response.GetReplies()
}
