package main

// The positions of the bits of compute.Stages.
const (
	leaky = iota
	gate
	affine
	clamp
)

// activate runs the activation in the arguments over values, with four spare registers.
func (a *assembler) activate(values []vec) {
	a.withPointer("activation", func(base gp) {
		stages := a.gp()
		a.op("MOVBU Activation_Stages(%v), %v", base, stages)
		broadcast := func(name string) vec {
			v := a.vec()
			a.op("FMOVS Activation_%s(%v), F%d", name, base, v)
			a.op("VDUP %v.S[0], %v.S4", v, v)
			return v
		}
		a.ifBit(stages, leaky, func() {
			slope, scaled, mask := broadcast("Slope"), a.vec(), a.vec()
			for _, x := range values {
				a.binary(fmul, scaled, x, slope)
				a.negative(mask, x)
				a.op("VBIT %v.B16, %v.B16, %v.B16", mask, scaled, x)
			}
		})
		a.ifBit(stages, gate, func() {
			shift, top, zero, t := broadcast("GateShift"), broadcast("GateMax"), a.vec(), a.vec()
			a.zero(zero)
			for _, x := range values {
				a.binary(fadd, t, x, shift)
				a.binary(fmax, t, t, zero)
				a.binary(fmin, t, t, top)
				a.binary(fmul, x, x, t)
			}
		})
		a.ifBit(stages, affine, func() {
			scale, shift, t := broadcast("Scale"), broadcast("Shift"), a.vec()
			for _, x := range values {
				a.move(t, shift)
				a.multiplyAdd(t, x, scale)
				a.move(x, t)
			}
		})
		a.ifBit(stages, clamp, func() {
			low, high := broadcast("Min"), broadcast("Max")
			for _, x := range values {
				a.binary(fmax, x, x, low)
				a.binary(fmin, x, x, high)
			}
		})
	})
}
