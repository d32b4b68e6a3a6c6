package main

import (
	"fmt"
	"slices"
)

// reduction says how a window's taps combine.
type reduction string

const (
	weigh   reduction = "Weigh"
	sum     reduction = "Sum"
	largest reduction = "Max"
)

const minusInfinity = 0xff800000

// stencil emits the kernel that conv's type of that name describes.
type stencil struct {
	*assembler
	how reduction

	x, y                  gp // of the first pixel not yet done
	channel               gp // in bytes, as are the steps
	xStep, yStep, tapStep gp
}

func (s *stencil) emit() {
	s.functionOf("stencil"+string(s.how), "stencil", func() {
		s.x, s.y = s.field("x"), s.field("y")
		s.advance(s.x, "xAt")
		s.xStep, s.yStep, s.tapStep = s.bytes(s.field("xStep")), s.bytes(s.field("yStep")), s.bytes(s.field("tapStep"))
		left := s.field("pixels")
		for _, pixels := range []int{4, 1} {
			s.while(left, pixels, func() {
				s.channel = s.copyOf("ZR")
				channels := s.field("channels")
				for _, vectors := range []int{4, 2} {
					s.while(channels, vectors*lanes, func() { s.tile(s.grid(pixels, vectors), lanes) })
				}
				s.sweep(channels, func(used int) { s.tile(s.grid(pixels, 1), used) })
				count := s.copyOf(fmt.Sprint("$", pixels))
				s.op("MADD %v, %v, %v, %v", s.xStep, s.x, count, s.x)
				s.op("MADD %v, %v, %v, %v", s.yStep, s.y, count, s.y)
			})
		}
	})
}

// tile computes sums[pixel][vector].
func (s *stencil) tile(sums [][]vec, used int) {
	s.start(sums, used)
	row := s.field("rows")
	s.while(s.field("rowCount"), 1, func() {
		x, weights := s.rowStart(s.x, row, "x"), s.rowStart(s.field("weights"), row, "weights")
		weightBytes := s.field("weightBytes")
		s.while(s.field("taps"), 1, func() {
			s.tap(sums, x, weights, used)
			s.op("ADD %v, %v", s.tapStep, x)
			s.op("ADD %v, %v", weightBytes, weights)
		})
		s.op("ADD $tapRow__size, %v", row)
	})
	s.activate(slices.Concat(sums...))
	y := s.plus(s.y, s.channel)
	for _, pixel := range sums {
		s.storeRow(pixel, y, used)
		s.op("ADD %v, %v", s.yStep, y)
	}
	s.op("ADD $%d, %v", len(sums[0])*vectorBytes, s.channel)
}

func (s *stencil) start(sums [][]vec, used int) {
	if s.how == largest {
		bits := s.copyOf(fmt.Sprintf("$%#x", uint32(minusInfinity)))
		for _, v := range sums[0] {
			s.op("VDUP %v, %v.S4", bits, v)
		}
	} else {
		s.zero(sums[0]...)
		s.withPointer("bias", func(bias gp) { s.loadRow(sums[0], s.plus(bias, s.channel), used) })
	}
	s.repeatFirst(sums)
}

func (s *stencil) rowStart(base, row gp, name string) gp {
	p := s.copyOf(fmt.Sprintf("tapRow_%s(%v)", name, row))
	s.op("ADD %v<<2, %v, %v", p, base, p)
	s.op("ADD %v, %v", s.channel, p)
	return p
}

func (s *stencil) tap(sums [][]vec, x, weights gp, used int) {
	vectors := len(sums[0])
	at, w, inputs := s.copyOf(x), s.vecs(vectors), s.grid(2, vectors)
	if s.how == weigh {
		s.loadRow(w, weights, used)
	}
	for i, pixel := range sums {
		if i > 0 {
			s.op("ADD %v, %v", s.xStep, at)
		}
		s.loadRow(inputs[i%2], at, used)
		for j, v := range inputs[i%2] {
			switch s.how {
			case weigh:
				s.multiplyAdd(pixel[j], v, w[j])
			case sum:
				s.binary(fadd, pixel[j], pixel[j], v)
			case largest:
				s.binary(fmax, pixel[j], pixel[j], v)
			}
		}
	}
}
