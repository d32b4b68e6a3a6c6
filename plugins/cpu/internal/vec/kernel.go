// Package vec holds the CPU backend's inner loops: elementwise functions, folds and normalisations
// of rows, and strided copies. Each is generated assembly with a plain Go twin, and runs on the
// calling thread. The package knows nothing of shapes or devices.
package vec

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk/compute"
)

// Kernel is an elementwise function of up to three operands.
type Kernel struct {
	// Cost is about the time for one element, in the multiply-adds of [compute.Pool.Tasks].
	Cost int

	// Sizes are held as powers of two.
	out, lanes uint8
	in         [3]uint8
	operands   int

	simd routine
	loop loop
	// instead, if not nil, returns a kernel that suits these operands better, or nil.
	instead func(a, b []byte) *Kernel
}

// routine is the number of an assembly function, or 0.
type routine uint16

// on returns the path's version of an AVX2 routine.
func (r routine) on(path compute.Path) routine {
	switch {
	case r != 0 && path == compute.AVX512:
		return r + 1
	case path == compute.AVX2:
		return r
	}
	return 0
}

// sweep is one call of an elementwise routine. Bit i of scalars says that operand i has one element.
type sweep struct {
	dst, a, b, c *byte
	vectors      int
	scalars      uint8
}

const maxVectorBytes = 64

// Signature names a kernel. Operators of package op go by their names, with any parameters as
// further operands. There are also GeluTanh and MulAdd, which rounds twice.
type Signature struct {
	Name string
	Out  tensor.DType
	In   [3]tensor.DType // unused ones are zero
}

type found struct {
	path compute.Path
	Signature
}

var kernels sync.Map // from found to *Kernel

// Find returns the path's kernel, or nil. Some composite operators have none, or only in assembly.
func Find(path compute.Path, s Signature) *Kernel {
	k, ok := kernels.Load(found{path, s})
	if !ok {
		k, _ = kernels.LoadOrStore(found{path, s}, newKernel(path, s))
	}
	return k.(*Kernel)
}

// Unary finds a function of one value that keeps its type.
func Unary(path compute.Path, name string, t tensor.DType) *Kernel {
	return Find(path, Signature{name, t, [3]tensor.DType{t}})
}

// Binary finds a function of two values that keeps their type.
func Binary(path compute.Path, name string, t tensor.DType) *Kernel {
	return Find(path, Signature{name, t, [3]tensor.DType{t, t}})
}

// Cast finds a conversion.
func Cast(path compute.Path, from, to tensor.DType) *Kernel {
	if from == to {
		return Unary(path, "Copy", to)
	}
	return Find(path, Signature{"Cast", to, [3]tensor.DType{from}})
}

var cheap = []string{
	"Add", "Sub", "Mul", "MulAdd", "Min", "Max", "Neg", "Abs", "Relu", "Clip", "Copy", "Cast", "Where",
	"Equal", "Less", "LessEqual", "And", "Or", "Xor", "Not",
}

func newKernel(path compute.Path, s Signature) *Kernel {
	k := &Kernel{Cost: 16, out: log2(s.Out.Size()), loop: findLoop(s)}
	for ; k.operands < len(s.In) && s.In[k.operands] != 0; k.operands++ {
		k.in[k.operands] = log2(s.In[k.operands].Size())
	}
	if slices.Contains(cheap, s.Name) {
		k.Cost = max(s.Out.Size(), s.In[0].Size())
	}
	key := s.Name + " " + s.In[0].String()
	if s.Out != s.In[0] {
		key += " " + s.Out.String()
	}
	avx2, lane := findMap(key)
	switch k.simd = avx2.on(path); {
	case k.simd != 0:
		k.lanes, k.instead = log2(4*path.Lanes()/lane), specialCases(path, s)
	case k.loop != nil:
		k.Cost *= 8
	default:
		return nil
	}
	return k
}

// trigonometryLimit is as far as the assembly reduces an angle accurately.
const trigonometryLimit = 1 << 16

func specialCases(path compute.Path, s Signature) func(a, b []byte) *Kernel {
	switch s.Name {
	case "Sin", "Cos", "Tan":
		plain, bounder := newKernel(compute.Portable, s), BounderOf(path)
		return func(a, _ []byte) *Kernel {
			if low, high := bounder.Bounds(tensor.FromBytes[float32](a)); max(-low, high) <= trigonometryLimit {
				return nil
			}
			return plain
		}
	case "Pow":
		square, cube, root := Unary(path, "Square", s.Out), Unary(path, "Cube", s.Out), Unary(path, "Root", s.Out)
		return func(_, b []byte) *Kernel {
			exponent := float32(math.NaN())
			if all := tensor.FromBytes[float32](b); len(all) == 1 {
				exponent = all[0]
			}
			switch exponent {
			case 2:
				return square
			case 3:
				return cube
			case 0.5:
				return root
			}
			return nil
		}
	}
	return nil
}

func log2(n int) uint8 { return uint8(bits.TrailingZeros(uint(n))) }

// Run fills dst. An operand has at least as many elements as dst, or else its first stands for all.
// One of the first sort may be dst itself.
func (k *Kernel) Run(dst, a, b, c []byte) {
	n := len(dst) >> (k.out & 3)
	if n == 0 {
		return
	}
	if k.instead != nil {
		k = cmp.Or(k.instead(a, b), k)
	}
	if k.simd == 0 {
		k.loop(dst, a, b, c)
		return
	}
	s := sweep{dst: &dst[0], vectors: n >> (k.lanes & 7)}
	s.a = k.operand(&s, 0, a, n)
	if k.operands > 1 {
		s.b = k.operand(&s, 1, b, n)
	}
	if k.operands > 2 {
		s.c = k.operand(&s, 2, c, n)
	}
	// The routines take whole vectors, so that they need no masks, whatever the type.
	switch {
	case s.vectors<<(k.lanes&7) == n:
		callMap(k.simd, &s)
	case s.vectors == 0:
		k.runPadded(&s, n, dst, a, b, c)
	default:
		k.runOverlapping(&s, n, dst, a, b, c)
	}
}

func (k *Kernel) operand(s *sweep, i int, data []byte, n int) *byte {
	if size := 1 << (k.in[i] & 3); n == 1 || len(data) < n*size {
		s.scalars |= 1 << i
		_ = data[size-1]
	}
	return &data[0]
}

// runPadded is for less than a vector.
func (k *Kernel) runPadded(s *sweep, n int, dst []byte, in ...[]byte) {
	var padded [4][maxVectorBytes]byte
	pointers := [...]*byte{s.a, s.b, s.c}
	for i := range k.operands {
		if s.scalars>>i&1 == 0 {
			copy(padded[i][:], in[i][:n<<k.in[i]])
			pointers[i] = &padded[i][0]
		}
	}
	callMap(k.simd, &sweep{&padded[3][0], pointers[0], pointers[1], pointers[2], 1, s.scalars})
	copy(dst, padded[3][:])
}

// runOverlapping ends with a vector that overlaps the one before. It works that out first, while
// an operand that is dst is still whole.
func (k *Kernel) runOverlapping(s *sweep, n int, dst []byte, in ...[]byte) {
	var last [maxVectorBytes]byte
	start, pointers := n-1<<k.lanes, [...]*byte{s.a, s.b, s.c}
	for i := range k.operands {
		if s.scalars>>i&1 == 0 {
			pointers[i] = &in[i][start<<k.in[i]]
		}
	}
	callMap(k.simd, &sweep{&last[0], pointers[0], pointers[1], pointers[2], 1, s.scalars})
	callMap(k.simd, s)
	copy(dst[start<<k.out:], last[:])
}
