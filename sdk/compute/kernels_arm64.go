package compute

func (p Path) kernels() *kernels {
	if p == NEON {
		return &neonKernels
	}
	return &portableKernels
}

var neonKernels = kernels{
	lanes: 4,
	tiles: [][]func(*tiles){
		{tiles1x1NEON, tiles2x1NEON, tiles3x1NEON, tiles4x1NEON, tiles5x1NEON, tiles6x1NEON},
		{tiles1x2NEON, tiles2x2NEON, tiles3x2NEON, tiles4x2NEON, tiles5x2NEON, tiles6x2NEON},
		{tiles1x3NEON, tiles2x3NEON, tiles3x3NEON, tiles4x3NEON, tiles5x3NEON, tiles6x3NEON},
		{tiles1x4NEON, tiles2x4NEON, tiles3x4NEON, tiles4x4NEON, tiles5x4NEON, tiles6x4NEON},
	},
	thin:        []func(*tiles){tiles1x16NEON, tiles2x8NEON, tiles3x8NEON},
	blockFloats: 40 << 10,
	copyRows:    copyRowsNEON,
	transpose8:  transpose8NEON,
	dots:        dotsNEON,
}
