package conv

import "github.com/gohal/gohal/sdk/compute"

// patch is a copy of the input under a box of results, with the padding written out as zeros.
type patch struct {
	*Shape
	axes  [3]patchAxis
	pitch int // between pixels
	size  int
	rows  int // of the tallest box
}

// patchAxis holds either all the positions under the box or, where the taps are so far apart that
// gaps lie between them, one piece for each tap.
type patchAxis struct {
	*Axis
	pieces, length int
	dilation       int  // within the patch
	paired         bool // the patch holds bfloat16
}

func newPatch(s *Shape, rows, cols int, paired bool) *patch {
	p := &patch{Shape: s, rows: rows, pitch: s.In}
	if paired {
		p.pitch /= 2
	}
	if p.pitch%64 == 0 {
		p.pitch += 16 // or a window's pixels would compete for the same few cache sets
	}
	p.size = p.pitch
	for i, a := range []*Axis{&s.depth, &s.height, &s.width} {
		results := [...]int{1, rows, cols}[i]
		p.axes[i] = patchAxis{Axis: a, pieces: 1, length: a.reach(results), dilation: a.Dilation}
		if span := (results-1)*a.Stride + 1; a.Dilation > span {
			p.axes[i] = patchAxis{Axis: a, pieces: a.Window, length: span, dilation: span}
		}
		p.axes[i].paired = paired
		p.size *= p.axes[i].size()
	}
	return p
}

func (a *patchAxis) size() int { return a.pieces * a.length }

// holds is the input position that position i holds, for a box that starts at result first.
func (a *patchAxis) holds(first, i int) int {
	if a.pieces > 1 {
		i = i/a.length*a.Dilation + i%a.length
	}
	return first*a.Stride - a.Pad + i
}

func (p *patch) fill(path compute.Path, dst []float32, io *operands, b *box) {
	depth, height := &p.axes[0], &p.axes[1]
	planes, pixel, pitch := 1, p.In, p.pitch
	if p.Planar {
		planes, pixel, pitch = p.In, 1, 1
	}
	rowSize := p.axes[2].size() * pitch
	needed := height.length - (p.rows-b.rows)*height.Stride
	for plane := range planes {
		image := b.plane/depth.Out*planes + plane
		for i := range depth.size() {
			z := depth.holds(b.plane%depth.Out, i)
			for j := range height.size() {
				row := dst[:rowSize]
				dst = dst[rowSize:]
				switch y := height.holds(b.row, j); {
				case j >= needed && j%height.length >= needed:
				case z < 0 || z >= depth.In || y < 0 || y >= height.In:
					clear(row)
				default:
					start := ((image*depth.In+z)*height.In + y) * p.width.In * pixel
					p.axes[2].fillRow(path, row, io.x[start:], b.col, pixel, pitch)
				}
			}
		}
	}
}

func (a *patchAxis) fillRow(path compute.Path, dst, src []float32, first, pixel, pitch int) {
	for piece := range a.pieces {
		to, start := dst[piece*a.length*pitch:][:a.length*pitch], a.holds(first, piece*a.length)
		lo, hi := between(start, 1, a.In, a.length)
		clear(to[:lo*pitch])
		clear(to[hi*pitch:])
		switch {
		case lo == hi:
		case a.paired:
			path.Round(to[lo*pitch:], pitch, compute.RowMajor(src[(start+lo)*pixel:], hi-lo, pixel))
		case pixel == pitch:
			copy(to[lo*pitch:hi*pitch], src[(start+lo)*pixel:])
		default:
			path.Copy(to[lo*pitch:], pitch, compute.RowMajor(src[(start+lo)*pixel:], hi-lo, pixel))
		}
	}
}
