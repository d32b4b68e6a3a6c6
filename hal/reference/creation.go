package reference

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func shapeOf(_ *op.Op, in, out []*tensor.Tensor) {
	for axis, size := range in[0].Shape() {
		out[0].SetInt(axis, int64(size))
	}
}

func fill(o *op.Op, _, out []*tensor.Tensor) {
	var element [8]byte
	binary.LittleEndian.PutUint64(element[:], o.Bits)
	data := out[0].Bytes()
	for done := copy(data, element[:o.To.Size()]); done < len(data); {
		done += copy(data[done:], data[:done])
	}
}

func countUp(_ *op.Op, _, out []*tensor.Tensor) {
	for i := range out[0].Len() {
		out[0].SetInt(i, int64(i))
	}
}

func random(o *op.Op, _, out []*tensor.Tensor) {
	values := tensor.Data[float32](out[0])
	for start := 0; start < len(values); start += 4 {
		var block [4]float64
		for i, word := range Philox(o.Seed, o.Offset+uint64(start/4)) {
			block[i] = float64(word>>8) / (1 << 24)
		}
		if o.Kind == op.RandomNormal {
			block[0], block[1] = boxMuller(block[0], block[1])
			block[2], block[3] = boxMuller(block[2], block[3])
		}
		store(out[0], start, block[:min(4, len(values)-start)])
	}
}

func boxMuller(u, v float64) (float64, float64) {
	radius := math.Sqrt(-2 * math.Log(1-u))
	sin, cos := math.Sincos(2 * math.Pi * v)
	return radius * cos, radius * sin
}

// Philox returns one block of Philox-4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
func Philox(key, counter uint64) [4]uint32 {
	words := [4]uint32{uint32(counter), uint32(counter >> 32)}
	keyLow, keyHigh := uint32(key), uint32(key>>32)
	for range 10 {
		high0, low0 := bits.Mul32(0xD2511F53, words[0])
		high1, low1 := bits.Mul32(0xCD9E8D57, words[2])
		words = [4]uint32{high1 ^ words[1] ^ keyLow, low1, high0 ^ words[3] ^ keyHigh, low0}
		keyLow, keyHigh = keyLow+0x9E3779B9, keyHigh+0xBB67AE85
	}
	return words
}
