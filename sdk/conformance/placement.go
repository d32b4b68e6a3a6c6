package conformance

import (
	"bytes"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
)

// guardBytes lie on both sides of each operand and result; it is wider than any vector.
const guardBytes = 256

// poison fills a result's buffer before a kernel runs. Repeated, it is a NaN of every float type.
const poison = 0xff

// arrangement places a tensor in memory, from element 0 on.
type arrangement func(hal.Type) tensor.Layout

// unaligned is row-major, but aligned only to an element.
func unaligned(t hal.Type) tensor.Layout {
	l := tensor.Dense(t)
	l.Offset = 1
	return l
}

// spread leaves a gap after each row, and step-1 elements between neighbours.
func spread(step int) arrangement {
	return func(t hal.Type) tensor.Layout {
		l, stride := tensor.Dense(t), step
		for axis, size := range slices.Backward(t.Shape) {
			l.Strides[axis] = stride
			stride = stride*max(size, 1) + 3
		}
		return l
	}
}

// transposed is column-major.
func transposed(t hal.Type) tensor.Layout {
	l, stride := tensor.Dense(t), 1
	for axis, size := range t.Shape {
		l.Strides[axis] = stride
		stride *= max(size, 1)
	}
	return l
}

// reversed runs backwards along every axis.
func reversed(t hal.Type) tensor.Layout {
	l := tensor.Dense(t)
	for axis := range l.Strides {
		l.Strides[axis] *= -1
	}
	l.Offset = max(t.Shape.Len()-1, 0)
	return l
}

// repeated has a stride of zero along the first axis.
func repeated(t hal.Type) tensor.Layout {
	l := tensor.Dense(t)
	if len(l.Strides) > 0 {
		l.Strides[0] = 0
	}
	return l
}

// placed is a tensor on the device, between guards.
type placed struct {
	hal.View
	image []byte // what its whole buffer held at first
}

func (t *trial) place(typ hal.Type, arrange arrangement, background []byte, value *hal.Tensor) placed {
	l := arrange(typ)
	l.Offset += guardBytes / typ.DType.Size()
	_, end := l.Extent()
	image := tensor.AlignedBytes(max(end, guardBytes) + guardBytes)
	copy(image, bytes.Repeat(background, len(image)/len(background)))
	if value != nil {
		tensor.Copy(image, l, value.Bytes(), tensor.Dense(typ))
	}
	p := placed{hal.View{Buffer: t.alloc(len(image)), Layout: l}, image}
	t.write(p.Buffer, 0, image)
	return p
}

// placeOperand surrounds a value with what spoils any result that it leaks into. That differs
// from the poison, so that a kernel which overruns both is seen too.
func (t *trial) placeOperand(value *hal.Tensor, arrange arrangement) placed {
	background := tensor.ScalarOf(value.DType(), 85)
	if tensor.Floats.Has(value.DType()) {
		background.SetFloat(0, nan)
	}
	return t.place(value.Type(), arrange, background.Bytes(), value)
}

func (t *trial) placeResult(typ hal.Type, arrange arrangement) placed {
	return t.place(typ, arrange, []byte{poison}, nil)
}

// collect returns a result, once it has checked that nothing around it changed.
func (t *trial) collect(p placed) *hal.Tensor {
	now, value := t.read(p.Buffer, 0, len(p.image)), tensor.New(p.Type())
	dense := tensor.Dense(p.Type())
	tensor.Copy(value.Bytes(), dense, now, p.Layout)
	tensor.Copy(p.image, p.Layout, value.Bytes(), dense)
	if at := firstDifference(now, p.image); at >= 0 {
		t.failf("guard byte %d of the buffer was overwritten, outside the result %v", at, p.Layout)
	}
	return value
}

func (t *trial) checkUntouched(operand int, p placed) {
	if at := firstDifference(t.read(p.Buffer, 0, len(p.image)), p.image); at >= 0 {
		t.failf("operand %d was changed, at byte %d of the buffer that holds %v", operand, at, p.Layout)
	}
}

// firstDifference compares two slices of one length, and returns -1 if they are equal.
func firstDifference(a, b []byte) int {
	if bytes.Equal(a, b) {
		return -1
	}
	at := 0
	for a[at] == b[at] {
		at++
	}
	return at
}

func views(list []placed) []hal.View {
	out := make([]hal.View, len(list))
	for i, p := range list {
		out[i] = p.View
	}
	return out
}
