package tensor

import (
	"errors"
	"math"
	"testing"
)

func TestSixteenBitFloatsRoundOnceToEven(t *testing.T) {
	for dtype, infinity := range map[DType]uint16{Float16: 0x7c00, BFloat16: 0x7f80} {
		x := New(TypeOf(dtype, 2))
		raw := FromBytes[uint16](x.Bytes())
		for low := range infinity - 1 {
			raw[0], raw[1] = low, low+1
			tie := (x.Float(0) + x.Float(1)) / 2
			for _, c := range []struct {
				value float64
				want  uint16
			}{{math.Nextafter(tie, 0), low}, {tie, low + low&1}, {-math.Nextafter(tie, 2*tie), (low + 1) | 0x8000}} {
				if x.SetFloat(0, c.value); raw[0] != c.want {
					t.Fatalf("%v of %x is %#x, want %#x", dtype, c.value, raw[0], c.want)
				}
			}
		}
		x.SetFloat(0, 1e300)
		if x.SetFloat(1, math.NaN()); raw[0] != infinity || !math.IsNaN(x.Float(1)) {
			t.Errorf("%v: got %v", dtype, x.Floats())
		}
	}
}

func TestCheckRefusesBadTensors(t *testing.T) {
	for name, err := range map[string]error{
		"nil":           (*Tensor)(nil).Check(),
		"too few":       Of([]int8{1, 2, 3}, 2, 2).Check(),
		"dynamic":       Of([]int8{1}, Dynamic, Dynamic).Check(),
		"no type":       TypeOf(0).Check(),
		"too many axes": TypeOf(Bool, make([]int, MaxRank+1)...).Check(),
		"overflow":      TypeOf(Bool, 1<<32, 0, 1<<32).Check(),
		"huge stride":   Layout{DType: Bool, Shape: Shape{5}, Strides: []int{1 << 62}}.Check(100),
	} {
		if !errors.Is(err, ErrInvalidArgument) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWrapCopiesOnlyMisalignedMemory(t *testing.T) {
	memory := AlignedBytes(8)
	for offset, shared := range map[int]bool{1: false, 4: true} {
		x, err := Wrap(TypeOf(Int32), memory[offset:offset+4])
		if err != nil || (&x.Bytes()[0] == &memory[offset]) != shared {
			t.Errorf("at offset %d: %v", offset, err)
		}
	}
}

func TestErrorsKeepTheirCodeAndFirstPlace(t *testing.T) {
	err := AtNode(AtNode(ErrBusy.Errorf("%d waiting", 3), "inner"), "outer")
	if !errors.Is(err, ErrBusy) || err.Error() != "inner: busy: 3 waiting" {
		t.Errorf("got %v", err)
	}
	if code := AsError(errors.New("plain")).Code; code != ErrInternal {
		t.Errorf("got %v", code)
	}
}

func TestNamesOfSizesStayText(t *testing.T) {
	got := TypeOf(Int8, Dynamic, 2, Dynamic).Named([]string{"b\x1b[1m", "unused"})
	if want := `int8[b\x1b[1m,2,?]`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
