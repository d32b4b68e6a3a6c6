package conv

import "github.com/gohal/gohal/sdk/compute"

// rounds reports whether the direct algorithm works in bfloat16. It pairs neighbouring channels, and
// packing them takes too long for a single run.
func (f *Filter) rounds(s *Shape) bool {
	channels := f.In / f.Groups
	return f.Once == nil && !f.ReadsPlanar() && channels%2 == 0 && f.Engine.Rounds(channels*s.taps(), f.Out/f.Groups)
}

// packRounded packs for a product of whole pixels, which can round them itself.
func (f *Filter) packRounded(m compute.Matrix) *compute.Packed {
	if f.Once == nil {
		return f.Engine.Pack(m)
	}
	return f.pack(m)
}

type pairedForm struct{}

// packPairedGroups orders the rows by tap and then by channel, so that each pair lies in one pixel.
func (f *Filter) packPairedGroups() []*compute.Packed {
	weights, depth, channels := f.Weights, len(f.Weights)/f.Out, f.In/f.Groups
	if taps := depth / channels; taps > 1 {
		weights = make([]float32, len(weights))
		for at := 0; at < len(weights); at += depth {
			f.Engine.Path.Copy(weights[at:], channels, compute.RowMajor(f.Weights[at:], channels, taps).T())
		}
	}
	return f.packEachGroup(weights, f.Engine.Pack)
}
