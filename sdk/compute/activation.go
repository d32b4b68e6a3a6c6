package compute

// Stages is a set of the steps of an [Activation].
type Stages uint8

// The steps, in the order in which they run.
const (
	Leaky  Stages = 1 << iota // x*Slope where x < 0
	Gate                      // x * clamp(x+GateShift, 0, GateMax), the heart of hard-swish
	Affine                    // x*Scale + Shift
	Clamp                     // clamp(x, Min, Max); NaN stays NaN
)

// Activation is the elementwise work that kernels do on results before they leave the registers.
// The zero value does nothing.
type Activation struct {
	Stages             Stages
	Slope              float32
	GateShift, GateMax float32
	Scale, Shift       float32
	Min, Max           float32
}

// Apply returns the activation of x.
func (a *Activation) Apply(x float32) float32 {
	if a.Stages&Leaky != 0 && x < 0 {
		x *= a.Slope
	}
	if a.Stages&Gate != 0 {
		x *= min(max(x+a.GateShift, 0), a.GateMax)
	}
	if a.Stages&Affine != 0 {
		x = x*a.Scale + a.Shift
	}
	if a.Stages&Clamp != 0 {
		x = min(max(x, a.Min), a.Max)
	}
	return x
}

// Epilogue is what happens to a product on its way to memory, in the order of the fields.
type Epilogue struct {
	// Bias, if not nil, has a value to add to each column.
	Bias []float32
	// Residual, if not nil, is added. It is laid out as the result is, and may be the result itself.
	Residual []float32
	// Activation runs on the sum.
	Activation Activation
	// After, if not nil, is given each finished part of the result while it is still in the cache.
	After Finisher
	// Origin is added to the offsets that After is given.
	Origin int
}

// Finisher does further elementwise work on a result.
type Finisher interface {
	// Finish updates part, which starts offset values into the result. It is called from many threads.
	Finish(w *Worker, part Matrix, offset int)
}

// At returns the epilogue for the part of the result that starts offset values in.
func (e Epilogue) At(offset int) Epilogue {
	if e.Residual != nil {
		e.Residual = e.Residual[offset:]
	}
	e.Origin += offset
	return e
}

// Finish calls After, if there is one, on rows by cols values that start at result[offset].
func (e *Epilogue) Finish(w *Worker, result []float32, offset, rows, cols, stride int) {
	if e.After != nil {
		mark := w.Mark()
		e.After.Finish(w, Matrix{Data: result[offset:], Rows: rows, Cols: cols, RowStride: stride, ColStride: 1}, e.Origin+offset)
		w.Reset(mark)
	}
}
