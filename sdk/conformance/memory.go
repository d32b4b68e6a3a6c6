package conformance

import (
	"bytes"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func deviceChecks() checks {
	return checks{
		"info": checkInfo, "bad-index": checkBadIndex, "bad-option": checkBadOption,
		"handles-share-nothing": checkSeparateHandles, "unknown-operator": withWork(checkUnknownOperator),
		"refusals": checkRefusals, "trace": withWork(checkTrace),
	}
}

func checkInfo(t *trial) {
	backend, info := t.backend.Info(), t.info
	t.ok("the protocol", backend.Protocol.Satisfies(hal.Version{Major: hal.ProtocolMajor}))
	listed, err := t.backend.Devices(t.ctx, t.config.Options)
	t.ok("Devices", err)
	defaults, err := backend.Resolve(nil)
	if err == nil {
		_, err = backend.Resolve(defaults)
	}
	t.ok("the options' own defaults", err)
	narrow := func(d hal.DType) bool { return d == 0 || tensor.Halves.Has(d) }
	undotted := func(name string) bool { return !strings.Contains(name, ".") }
	switch {
	case backend.Name == "" || backend.Version == "" || info.Name == "":
		t.failf("a name or the version is missing: %q, %q, %q", backend.Name, backend.Version, info.Name)
	case t.config.Device >= len(listed) || listed[t.config.Device].Name != info.Name:
		t.failf("Devices does not list %q at index %d", info.Name, t.config.Device)
	case bits.OnesCount(uint(info.Alignment)) != 1:
		t.failf("the alignment, %d, is not a power of two", info.Alignment)
	case !narrow(info.Products) || !narrow(info.Elementwise):
		t.failf("Products and Elementwise are %v and %v, and must be 16-bit floats or 0", info.Products, info.Elementwise)
	case len(t.config.Options) == 0 && (info.Products != 0 || info.Elementwise != 0):
		t.failf("it rounds float32 to 16 bits although no option asks for that")
	case slices.ContainsFunc(info.Operators, undotted):
		t.failf("the names of its own operators, %q, must each hold a dot", info.Operators)
	}
}

func (t *trial) failsToOpen(step string, index int, options hal.Options) {
	device, err := t.backend.Open(t.ctx, index, hal.DeviceConfig{Options: options})
	if err == nil {
		_ = device.Close(t.ctx)
	}
	t.refused(step, err, hal.ErrInvalidArgument)
}

func checkBadIndex(t *trial) { t.failsToOpen("Open of device 9999", 9999, t.config.Options) }

func checkBadOption(t *trial) {
	t.failsToOpen("Open with an unknown option", t.config.Device, hal.Options{"no-such-option": "1"})
}

func checkSeparateHandles(t *trial) {
	mine, theirs, other := randomBytes(t.rng, 100), randomBytes(t.rng, 100), t.reopen(nil)
	id := t.upload(tensor.Of(mine)).Buffer
	t.sync()
	other.ok("Alloc of an id that another handle uses", other.outcome(other.stream.Alloc(id, 100)))
	other.write(id, 0, theirs)
	other.sameBytes("the second handle's buffer", other.read(id, 0, 100), theirs)
	t.ok("Close", other.device.Close(t.ctx))
	t.sameBytes("the first handle's buffer", t.read(id, 0, 100), mine)
}

// checkUnknownOperator plays a newer host.
func checkUnknownOperator(w worker) {
	x := w.data(4)
	w.mustRefuse(problem{op: op.Op{Kind: op.Named("FromTheFuture")}, in: []*hal.Tensor{x}, out: []hal.Type{x.Type()}})
	w.works("after an unknown operator")
}

// checkRefusals wants some of what the device declines to be refused, and not run some other way.
func checkRefusals(t *trial) {
	left := 8
	for _, k := range kernelKinds() {
		for dtype := range k.DTypes.Each() {
			q, err := samplesOf(k, dtype, t.config.Seed)[0].query()
			if t.ok("the case itself", err); t.ask(q)[0] == "" {
				continue
			}
			p := problem{op: q.Op, out: q.Out}
			for _, typ := range q.In {
				p.in = append(p.in, tensor.New(typ))
			}
			if t.mustRefuse(p); left == 1 {
				return
			}
			left--
			break
		}
	}
}

func (t *trial) mustRefuse(p problem) {
	what := fmt.Sprintf("%v on %v, which the device declines,", p.op.Kind, p.in)
	if t.ask(p.query())[0] == "" {
		t.failf("the device claims %v", p.op.Kind)
	}
	var in, out []hal.View
	for _, value := range p.in {
		in = append(in, t.upload(value))
	}
	for _, typ := range p.out {
		out = append(out, t.upload(tensor.New(typ)))
	}
	t.refused("Launch of "+what, t.outcome(t.stream.Launch(&p.op, in, out)), hal.ErrUnsupported)
	_, err := t.device.Compile(t.ctx, t.oneNode(p, len(p.in), unchanged))
	t.refused("Compile of "+what, err, hal.ErrUnsupported)
}

func checkTrace(w worker) {
	trace := func(on bool) []hal.Span {
		spans, err := w.device.Trace(w.ctx, on)
		w.ok("Trace", err)
		return spans
	}
	trace(true)
	w.cleanup(func() { _, _ = w.device.Trace(w.ctx, false) })
	w.works("while tracing")
	stream, spans := w.record().Stream, trace(false)
	if !slices.ContainsFunc(spans, func(s hal.Span) bool { return s.Stream == stream && s.Op != "" && s.Duration >= 0 }) {
		w.failf("no span is of the launch on stream %d: %+v", stream, spans)
	}
	w.works("after tracing")
	if spans := trace(false); len(spans) > 0 {
		w.failf("%d spans were recorded with tracing off", len(spans))
	}
}

func memoryChecks() checks {
	all := checks{
		"offsets": checkOffsets, "separate-buffers": checkSeparateBuffers, "reuse-id": checkReusedID,
		"free-unknown":    func(t *trial) { t.ok("Free of an id not in use", t.outcome(t.stream.Free(unusedID()))) },
		"source-not-kept": checkSourceNotKept, "map": withWork(checkMap), "figures": checkFigures,
		"limit": checkMemoryLimit, "exact-allocator": checkExactAllocator, "free-while-in-use": withWork(checkFreeInUse),
		"one-buffer-many-views": withWork(checkSharedBuffer),
	}
	for _, size := range []int{0, 1, 7, 4096, 65537, 1<<20 + 3, 9<<20 + 1} {
		all[fmt.Sprint("round-trip-", size)] = func(t *trial) {
			data := randomBytes(t.rng, size)
			t.sameBytes("the download", t.read(t.upload(tensor.Of(data)).Buffer, 0, size), data)
		}
	}
	return all
}

func checkOffsets(t *trial) {
	const size = 200_003
	want := randomBytes(t.rng, size)
	id := t.upload(tensor.Of(want)).Buffer
	span := func() (start, length int) {
		start = t.rng.IntN(size)
		return start, t.rng.IntN(size-start+1) >> t.rng.IntN(16)
	}
	for range 20 {
		start, length := span()
		part := randomBytes(t.rng, length)
		copy(want[start:], part)
		t.write(id, start, part)
		start, length = span()
		t.sameBytes(fmt.Sprintf("%d bytes from %d", length, start), t.read(id, start, length), want[start:][:length])
	}
	t.sameBytes("the whole buffer", t.read(id, 0, size), want)
}

// checkSeparateBuffers churns the allocator, and wants no two live buffers to share a byte.
func checkSeparateBuffers(t *trial) {
	ids, contents := make([]hal.BufferID, 32), make([][]byte, 32)
	for step := range 200 {
		slot := step
		if step >= len(ids) {
			slot = t.rng.IntN(len(ids))
			t.ok("Free", t.stream.Free(ids[slot]))
		}
		contents[slot] = randomBytes(t.rng, 1+t.rng.IntN(1<<t.rng.IntN(16)))
		ids[slot] = t.upload(tensor.Of(contents[slot])).Buffer
	}
	for slot, id := range ids {
		t.sameBytes("a buffer among many", t.read(id, 0, len(contents[slot])), contents[slot])
	}
}

func checkReusedID(t *trial) {
	id, data := t.alloc(16), randomBytes(t.rng, 5000)
	t.ok("Free", t.stream.Free(id))
	t.ok("Alloc of a freed id", t.stream.Alloc(id, len(data)))
	t.write(id, 0, data)
	t.sameBytes("the new buffer", t.read(id, 0, len(data)), data)
}

func checkSourceNotKept(t *trial) {
	for _, size := range []int{100, 1 << 20} {
		source := randomBytes(t.rng, size)
		want, id := bytes.Clone(source), t.upload(tensor.Of(source)).Buffer
		clear(source)
		t.sameBytes("an upload whose source changed afterwards", t.read(id, 0, size), want)
	}
}

func checkMap(w worker) {
	value, result := w.data(1000), w.blank(1000)
	w.busy()()
	w.move(result, w.upload(value))
	memory, err := w.stream.Map(w.ctx, result.Buffer)
	if err != nil || !w.info.Unified {
		w.refused("Map", err, hal.ErrUnsupported)
		w.decline(err.Error())
	}
	w.sameBytes("the mapped result", memory, value.Bytes())
	if address := reflect.ValueOf(memory).Pointer(); address%uintptr(w.info.Alignment) != 0 {
		w.failf("the buffer is at %#x, and must be aligned to %d", address, w.info.Alignment)
	}
	value = w.data(1000)
	copy(memory, value.Bytes())
	w.same("what was written to the mapping", w.download(result), value)
}

func checkFigures(t *trial) {
	const size = 3 << 20
	before := t.memory(true)
	id := t.alloc(size)
	if now := t.memory(false); now.Live < before.Live+size || now.Peak < now.Live {
		t.failf("with %d more bytes, the figures went from %+v to %+v", size, before, now)
	}
	t.ok("Free", t.stream.Free(id))
	if now := t.memory(true); now.Live > before.Live || now.Cached > before.Cached || now.Peak < size {
		t.failf("after freeing %d bytes and trimming, the figures are %+v; they were %+v", size, now, before)
	}
}

func checkMemoryLimit(t *trial) {
	const limit = 8 << 20
	t = t.reopen(hal.Options{hal.OptionMemoryLimit: fmt.Sprint(limit)})
	first := t.alloc(limit * 5 / 8)
	t.sync()
	t.refused("Alloc past the limit", t.outcome(t.stream.Alloc(t.newID(), limit/2)), hal.ErrOutOfMemory)
	t.ok("Free", t.stream.Free(first))
	t.ok("Alloc that fits once the cache is given up", t.outcome(t.stream.Alloc(t.newID(), limit*3/4)))
	if now := t.memory(false); now.Limit != limit || now.Live+now.Cached > limit {
		t.failf("under a limit of %d the figures are %+v", limit, now)
	}
}

func checkExactAllocator(t *trial) {
	t = t.reopen(hal.Options{hal.OptionAllocator: "exact"})
	t.ok("Free", t.stream.Free(t.upload(tensor.Of(randomBytes(t.rng, 1<<20))).Buffer))
	if now := t.memory(false); now.Cached != 0 {
		t.failf("the exact allocator keeps memory: %+v", now)
	}
}

// checkFreeInUse frees an operand whose launch is still queued, and at once fills its like.
func checkFreeInUse(w worker) {
	value, other, result := w.data(5000), w.data(5000), w.blank(5000)
	operand := w.upload(value)
	w.busy()()
	w.move(result, operand)
	w.ok("Free", w.stream.Free(operand.Buffer))
	w.upload(other)
	w.same("the result", w.download(result), value)
}

// checkSharedBuffer moves one block of a matrix's columns to another, which interleaves with it.
func checkSharedBuffer(w worker) {
	want := w.data(5, 40)
	matrix := w.upload(want)
	left, right := matrix.Narrow(1, 0, 19), matrix.Narrow(1, 20, 19)
	w.move(hal.View{Buffer: matrix.Buffer, Layout: right}, hal.View{Buffer: matrix.Buffer, Layout: left})
	tensor.Copy(want.Bytes(), right, want.Bytes(), left)
	w.same("the matrix", w.download(matrix), want)
}
