package wire_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/wire"
	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/pb"
	"github.com/gohal/gohal/sdk"
)

func negBackend() hal.Backend {
	dev := sdk.NewDevice("neg", sdk.HostMemory())
	dev.Add(op.Neg, sdk.Reference(op.Neg, tensor.Floats))
	return sdk.Plugin{Name: "neg", Devices: sdk.Fixed(dev)}.Backend()
}

func queued(kind command.Kind, numbers ...uint64) []byte {
	return command.Encode(nil, command.Header{Kind: kind}, numbers...)
}

func awaited(kind command.Kind, numbers ...uint64) []byte {
	return command.Encode(nil, command.Header{Kind: kind, Slot: command.Block{Size: 4096}}, numbers...)
}

func TestWhatANewerHostSendsIsUnsupportedAndTheStreamGoesOn(t *testing.T) {
	launch := must(command.EncodeLaunch(nil, &op.Op{Kind: op.Named("Later")}, nil, nil))(t)
	withParameter := slices.Clone(launch)
	withParameter[len(withParameter)-3] = 200
	for name, batch := range map[string][]byte{
		"blocking command": awaited(99, 1, 2),
		"queued command":   append(queued(99, 1, 2), awaited(command.Sync)...),
		"operator":         append(launch, awaited(command.Sync)...),
		"parameter":        append(withParameter, awaited(command.Sync)...),
	} {
		replies := wire.RunBatch(t, negBackend(), chain(t, neg), append(batch, awaited(command.Sync)...))
		var e pb.Error
		check(t, proto.Unmarshal(replies[0].GetBody(), &e))
		if e.GetCode() != pb.ErrorCode_ERROR_CODE_UNSUPPORTED || replies[1].GetStatus() != uint32(command.OK) {
			t.Errorf("%s: got %v, then %v", name, &e, replies[1])
		}
	}
}

func TestTheRecordKeepsTheFirstFailureWhoeverFoundIt(t *testing.T) {
	batch := slices.Concat(queued(command.Stamp, 5), queued(99), queued(command.Stamp, 6), awaited(command.Sync))
	var e pb.Error
	check(t, proto.Unmarshal(wire.RunBatch(t, negBackend(), chain(t, neg), batch)[0].GetBody(), &e))
	if e.GetCode() != pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT || e.GetMore() != 2 {
		t.Errorf("got %v", &e)
	}
}

// FuzzExecutor takes commands all the way to the SDK's kernels.
func FuzzExecutor(f *testing.F) {
	view := func(id hal.BufferID) []hal.View {
		return []hal.View{{Buffer: id, Layout: tensor.Dense(tensor.TypeOf(hal.Float32, 4))}}
	}
	header := command.Header{Slot: command.Block{Size: 4096}}
	setUp := slices.Concat(queued(command.Alloc, 1, 16), queued(command.Alloc, 2, 16))
	for _, seed := range [][]byte{
		command.EncodeUpload(nil, command.Header{}, 1, 4, []byte{1, 2, 3}),
		must(command.EncodeLaunch(nil, &neg, view(1), view(2)))(f),
		must(command.EncodeReplay(nil, 9, view(1), view(2)))(f),
		must(command.EncodeRun(nil, header, 9, []command.Input{{View: view(1)[0]}}, []hal.BufferID{3}))(f),
		slices.Concat(queued(command.Record), queued(command.After, 1, 1), queued(command.Stamp, 1), queued(command.Free, 1)),
		slices.Concat(awaited(command.Map, 1), awaited(command.Download, 2, 4, 8, 1), queued(command.Drop, 0)),
	} {
		f.Add(seed)
	}
	backend, g := negBackend(), chain(f, neg)
	f.Fuzz(func(t *testing.T, batch []byte) {
		for _, reply := range wire.RunBatch(t, backend, g, slices.Concat(setUp, batch, awaited(command.Sync))) {
			var e pb.Error
			if reply.GetStatus() != uint32(command.OK) && proto.Unmarshal(reply.GetBody(), &e) == nil &&
				e.GetCode() == pb.ErrorCode_ERROR_CODE_INTERNAL {
				t.Fatal(&e)
			}
		}
	})
}
