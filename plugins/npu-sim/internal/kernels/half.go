package kernels

import (
	"sync"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk"
)

const (
	signBit  tensor.F16 = 0x8000
	infinity tensor.F16 = 0x7c00
)

// widened holds every float16 as a float32.
var widened = sync.OnceValue(func() *[1 << 16]float32 {
	table := new([1 << 16]float32)
	for bits := range table {
		table[bits] = tensor.F16(bits).Float32()
	}
	return table
})

// narrow rounds to float16. On a chip that saturates, a finite number stays finite.
func (c core) narrow(v float32) tensor.F16 {
	h := tensor.ToF16(v)
	if h&^signBit == infinity && c.Profile.Saturates && v-v == 0 {
		h--
	}
	return h
}

// round makes each value one that float16 can hold.
func (c core) round(values []float32) {
	table := widened()
	for i, v := range values {
		values[i] = table[c.narrow(v)]
	}
}

// readFloats fills dst from a row-major tensor of float32 or float16.
func readFloats(dst []float32, src sdk.Tensor) {
	if src.DType == tensor.Float32 {
		copy(dst, sdk.Data[float32](src))
		return
	}
	table := widened()
	for i, h := range sdk.Data[tensor.F16](src) {
		dst[i] = table[h]
	}
}

// writeFloats stores values in a row-major tensor of float32 or float16, from element at on.
func (c core) writeFloats(dst sdk.Tensor, at int, values []float32) {
	if dst.DType == tensor.Float32 {
		copy(sdk.Data[float32](dst)[at:], values)
		return
	}
	halves := sdk.Data[tensor.F16](dst)[at:]
	for i, v := range values {
		halves[i] = c.narrow(v)
	}
}
