package conformance

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// rounds is how often a case repeats a race that a faulty device might win by luck.
const rounds = 6

func streamChecks() checks {
	return checks{
		"order": withWork(checkOrder), "upload-after-read": withWork(checkUploadOrder),
		"long-queue": withWork(checkLongQueue), "arguments-not-kept": withWork(checkArgumentsNotKept),
		"inline": withWork(checkInline), "stamps": withWork(checkStamps), "limit": checkStreamLimit,
	}
}

// checkOrder compares a random program of uploads and moves with the same done on the host.
func checkOrder(w worker) {
	var buffers []hal.View
	var want []*hal.Tensor
	for range 6 {
		want = append(want, w.data(301))
		buffers = append(buffers, w.upload(want[len(want)-1]))
	}
	for range 300 {
		if to, from := w.rng.IntN(6), w.rng.IntN(6); to == from {
			want[to] = w.data(301)
			w.write(buffers[to].Buffer, 0, want[to].Bytes())
		} else {
			want[to] = want[from]
			w.move(buffers[to], buffers[from])
		}
	}
	for i, buffer := range buffers {
		w.same(fmt.Sprint("buffer ", i), w.download(buffer), want[i])
	}
}

func checkUploadOrder(w worker) {
	busy := w.busy()
	for _, size := range []int{10, 1 << 17} {
		first, second, result := w.data(size), w.data(size), w.blank(size)
		operand := w.upload(first)
		busy()
		w.move(result, operand)
		w.write(operand.Buffer, 0, second.Bytes())
		w.same("a launch queued before an upload to its operand", w.download(result), first)
	}
}

// checkLongQueue queues more than a ring holds, and wants none of it dropped.
func checkLongQueue(w worker) {
	count := 10_000
	if w.config.Quick {
		count = 500
	}
	value := w.data(count)
	from, to := w.upload(value), w.blank(count)
	for i := range count {
		element := to.Narrow(0, i, 1)
		w.move(hal.View{Buffer: to.Buffer, Layout: element}, hal.View{Buffer: from.Buffer, Layout: element})
	}
	w.same("a vector moved one element at a time", w.download(to), value)
}

func checkArgumentsNotKept(w worker) {
	value, result, o := w.data(3, 5), w.blank(3, 5), *w.op
	in, out := []hal.View{w.upload(value)}, []hal.View{result}
	in[0].Shape, out[0].Strides = slices.Clone(in[0].Shape), slices.Clone(out[0].Strides)
	w.busy()()
	w.ok("Launch", w.stream.Launch(&o, in, out))
	o.Kind, in[0].Shape[0], out[0].Strides[0], in[0].Buffer = op.Neg, 1, 1, 0
	w.same("a launch whose arguments changed afterwards", w.download(result), value)
}

func checkInline(w worker) {
	w.needStreams(2)
	w.parallel(1, func(t *trial, _ int) {
		runtime.LockOSThread()
		t.cleanup(runtime.UnlockOSThread)
		checkOrder(w.on(t.newStream(hal.StreamConfig{Inline: true})))
	})
}

func checkStamps(w worker) {
	stamp := func(t *trial) hal.BufferID {
		id := t.alloc(8)
		t.ok("Stamp", t.stream.Stamp(id))
		return id
	}
	at := func(t *trial, id hal.BufferID) int64 { return int64(binary.LittleEndian.Uint64(t.read(id, 0, 8))) }
	busy, other := w.busy(), w.fork()
	start := stamp(w.trial)
	busy()
	end := stamp(w.trial)
	w.ok("After", other.stream.After(w.record()))
	later := stamp(other)
	if a, b, c := at(w.trial, start), at(w.trial, end), at(other, later); a >= b || b > c {
		w.failf("the stamps before work, after it, and on a stream that waited for it are %d, %d and %d ns", a, b, c)
	}
}

func checkStreamLimit(t *trial) {
	limit := t.info.MaxStreams
	if limit == 0 || limit > 4096 {
		t.decline("the device has no limit on streams that a test can reach")
	}
	t = t.reopen(nil)
	for range limit - 1 {
		t.newStream(hal.StreamConfig{})
	}
	if _, err := t.device.NewStream(t.ctx, hal.StreamConfig{}); err == nil {
		t.failf("it made more than its limit of %d streams", limit)
	}
	t.ok("Close", t.stream.Close(t.ctx))
	t.newStream(hal.StreamConfig{}).sync()
}

func eventChecks() checks {
	return checks{
		"counts": checkEventCounts, "zero": checkZeroEvent, "after": withWork(checkAfter),
		"wait": withWork(checkWait), "reached": withWork(checkReached), "relay": withWork(checkRelay),
		"of-closed-stream": checkClosedStreamEvents, "after-a-failure": checkEventAfterFailure,
	}
}

func checkEventCounts(t *trial) {
	other := t.fork()
	first, second := other.record(), other.record()
	if first.Stream == 0 || first.Stream == t.record().Stream || first.Count != 1 ||
		second != (hal.Event{Stream: first.Stream, Count: 2}) {
		t.failf("a new stream's first two events are %+v and %+v", first, second)
	}
	if other.sync(); !t.device.Reached(first) || !t.device.Reached(second) {
		t.failf("an event is not reached after Sync")
	}
}

func checkZeroEvent(t *trial) {
	t.ok("Wait for the zero event", t.device.Wait(t.ctx, hal.Event{}))
	t.ok("After the zero event", t.outcome(t.stream.After(hal.Event{})))
	if !t.device.Reached(hal.Event{}) {
		t.failf("the zero event is not reached")
	}
}

// handOver writes a buffer late on one stream, and reads it on another as soon as await returns.
func handOver(w worker, how string, await func(reader *trial, event hal.Event)) {
	shared, staging, busy := w.blank(64), w.blank(64), w.busy()
	reader := w.fork()
	for range rounds {
		value := w.data(64)
		w.write(staging.Buffer, 0, value.Bytes())
		busy()
		w.move(shared, staging)
		await(reader, w.record())
		w.same("what another stream wrote before an event, read after "+how, reader.download(shared), value)
	}
}

func checkAfter(w worker) {
	handOver(w, "After", func(reader *trial, event hal.Event) { w.ok("After", reader.stream.After(event)) })
}

func checkWait(w worker) {
	handOver(w, "Wait", func(_ *trial, event hal.Event) {
		if w.ok("Wait", w.device.Wait(w.ctx, event)); !w.device.Reached(event) {
			w.failf("an event is not reached after Wait")
		}
	})
}

func checkReached(w worker) {
	handOver(w, "Reached", func(_ *trial, event hal.Event) {
		w.eventually(func() string {
			if !w.device.Reached(event) {
				return "an event that nobody waits for is never reached"
			}
			return ""
		})
	})
}

// checkRelay passes a value back and forth between two streams, with no wait on the host.
func checkRelay(w worker) {
	const legs = 40
	value := w.data(1000)
	buffers := []hal.View{w.upload(value)}
	for range legs {
		buffers = append(buffers, w.blank(1000))
	}
	runners := []worker{w, w.on(w.fork())}
	var baton hal.Event
	for leg := range legs {
		runner := runners[leg%2]
		w.ok("After", runner.stream.After(baton))
		runner.move(buffers[leg+1], buffers[leg])
		baton = runner.record()
	}
	w.ok("After", w.stream.After(baton))
	w.same("the last buffer", w.download(buffers[legs]), value)
}

func checkClosedStreamEvents(t *trial) {
	other := t.fork()
	event := other.record()
	if t.ok("Close", other.stream.Close(t.ctx)); !t.device.Reached(event) {
		t.failf("an event of a closed stream is not reached")
	}
	t.ok("Wait for an event of a closed stream", t.device.Wait(t.ctx, event))
	t.ok("After an event of a closed stream", t.outcome(t.stream.After(event)))
	if t.fork().record().Stream == event.Stream {
		t.failf("stream id %d was used again", event.Stream)
	}
}

func checkEventAfterFailure(t *trial) {
	other := t.fork()
	other.queueFailure()
	t.ok("Wait for an event behind a failed command", t.device.Wait(t.ctx, other.record()))
}

func randomChecks() checks {
	return checks{"offset-continues": checkRandomOffset, "same-on-every-stream": checkRandomStreams}
}

func (t *trial) draw(k *op.Kind, count int, seed, offset uint64) *hal.Tensor {
	p := problem{
		op:  op.Op{Kind: k, Params: op.Params{To: hal.Float32, Shape: []int{count}, Seed: seed, Offset: offset}},
		out: []hal.Type{tensor.TypeOf(hal.Float32, count)},
	}
	t.need(p.query())
	return t.launch(p, tensor.Dense, tensor.Dense)[0]
}

func checkRandomOffset(t *trial) {
	seed := t.rng.Uint64()
	whole := t.draw(op.RandomUniform, 1000, seed, 0)
	t.sameBytes("the numbers from offset 100", t.draw(op.RandomUniform, 600, seed, 100).Bytes(), whole.Bytes()[4*400:])
}

func checkRandomStreams(t *trial) {
	for _, k := range []*op.Kind{op.RandomUniform, op.RandomNormal} {
		seed := t.rng.Uint64()
		first := t.draw(k, 1001, seed, 7)
		t.same(k.Name+" again, on another stream", t.fork().draw(k, 1001, seed, 7), first)
	}
}
