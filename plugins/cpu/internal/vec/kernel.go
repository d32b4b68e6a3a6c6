// Package vec holds the CPU backend's inner loops: elementwise functions, folds and normalisations
// of rows, and strided copies. Each is generated assembly with a plain Go twin, and runs on the
// calling thread. The package knows nothing of shapes or devices.
package vec

import (
	"math"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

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

	simd func(*sweep)
	loop loop
	// instead, if not nil, returns a kernel that suits these operands better, or nil.
	instead func(a, b []byte) *Kernel
}

// sweep is one call of an assembly kernel. Bit i of scalars says that operand i has one element.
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
	avx2, avx512, lane := assembly(key)
	switch {
	case avx2 != nil && path == compute.AVX2:
		k.simd, k.lanes = avx2, log2(32/lane)
	case avx512 != nil && path == compute.AVX512:
		k.simd, k.lanes = avx512, log2(64/lane)
	case k.loop == nil:
		return nil
	default:
		k.Cost *= 8
		return k
	}
	k.instead = specialCases(path, s)
	return k
}

// trigonometryLimit is as far as the assembly reduces an angle accurately.
const trigonometryLimit = 1 << 16

func specialCases(path compute.Path, s Signature) func(a, b []byte) *Kernel {
	switch s.Name {
	case "Sin", "Cos", "Tan":
		plain := newKernel(compute.Portable, s)
		return func(a, _ []byte) *Kernel {
			if low, high := Bounds(path, tensor.FromBytes[float32](a)); max(-low, high) <= trigonometryLimit {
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
	n := len(dst) >> k.out
	if n == 0 {
		return
	}
	if k.instead != nil {
		if other := k.instead(hidden(a), hidden(b)); other != nil {
			k = other
		}
	}
	if k.simd == nil {
		k.loop(hidden(dst), hidden(a), hidden(b), hidden(c))
		return
	}
	s := sweep{dst: &dst[0], vectors: n >> k.lanes}
	s.a = k.operand(&s, 0, a, n)
	if k.operands > 1 {
		s.b = k.operand(&s, 1, b, n)
	}
	if k.operands > 2 {
		s.c = k.operand(&s, 2, c, n)
	}
	if s.vectors > 0 {
		k.simd(noEscape(&s))
	}
	if done := s.vectors << k.lanes; done < n {
		k.tail(s, done, dst, [...][]byte{a, b, c})
	}
}

func (k *Kernel) operand(s *sweep, i int, data []byte, n int) *byte {
	if n == 1 || len(data) < n<<k.in[i] {
		s.scalars |= 1 << i
		_ = data[1<<k.in[i]-1]
	}
	return &data[0]
}

// tail runs the last elements as one padded vector, so that the assembly needs no masks.
func (k *Kernel) tail(s sweep, done int, dst []byte, in [3][]byte) {
	var padded [4][maxVectorBytes]byte
	pointers := [...]*byte{s.a, s.b, s.c}
	for i := range k.operands {
		if s.scalars>>i&1 == 0 {
			copy(padded[i][:], in[i][done<<k.in[i]:len(dst)>>k.out<<k.in[i]])
			pointers[i] = &padded[i][0]
		}
	}
	s = sweep{&padded[3][0], pointers[0], pointers[1], pointers[2], 1, s.scalars}
	k.simd(noEscape(&s))
	copy(dst[done<<k.out:], padded[3][:])
}

// noEscape keeps *p on the stack although it is passed to a function value, which must not keep it.
func noEscape[T any](p *T) *T {
	address := uintptr(unsafe.Pointer(p))
	return *(**T)(unsafe.Pointer(&address))
}

// hidden is noEscape for a slice.
func hidden[T any](s []T) []T { return *noEscape(&s) }
