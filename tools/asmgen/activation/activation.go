// Package activation emits compute.Activation for values that are still in registers.
package activation

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gohal/gohal/tools/asmgen/simd"
)

// The bits of compute.Stages.
const (
	leaky = 1 << iota
	gate
	affine
	clamp
)

const infinity = 0x7f800000

// Apply runs the activation that the pointer at src names over values, with four spare registers.
// The package that gets the assembly declares a type Activation with compute.Activation's fields.
func Apply(s simd.ISA, src operand.Mem, values []reg.VecVirtual) {
	base := simd.Copy(src)
	field := func(name string) operand.Mem { return simd.Field(base, "Activation", name) }
	stage := func(bits uint8, body func()) {
		build.TESTB(operand.U8(bits), field("Stages"))
		simd.Unless(build.JZ, body)
	}
	stage(leaky|gate|affine, func() {
		stage(leaky, func() {
			slope, zero, scaled := s.Broadcast(field("Slope")), s.Zero(s.Vec()), s.Vec()
			for _, x := range values {
				build.VMULPS(slope, x, scaled)
				s.Select(s.Compare(x, simd.Less, zero), scaled, x, x)
			}
		})
		stage(gate, func() {
			shift, top, zero, t := s.Broadcast(field("GateShift")), s.Broadcast(field("GateMax")), s.Zero(s.Vec()), s.Vec()
			for _, x := range values {
				build.VADDPS(shift, x, t)
				build.VMAXPS(zero, t, t)
				build.VMINPS(top, t, t)
				build.VMULPS(t, x, x)
			}
		})
		stage(affine, func() {
			scale, shift := s.Broadcast(field("Scale")), s.Broadcast(field("Shift"))
			for _, x := range values {
				build.VFMADD213PS(shift, scale, x)
			}
		})
	})
	stage(clamp, func() {
		// These return their first operand if either is NaN, so a NaN in x stays.
		low := s.Broadcast(field("Min"))
		for _, x := range values {
			build.VMAXPS(x, low, x)
		}
		build.CMPL(field("Max"), operand.U32(infinity))
		simd.Unless(build.JEQ, func() {
			high := s.Broadcast(field("Max"))
			for _, x := range values {
				build.VMINPS(x, high, x)
			}
		})
	})
}
