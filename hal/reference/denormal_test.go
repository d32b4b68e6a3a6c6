package reference

import (
	"math"
	"testing"
)

func TestPowOfADenormal(t *testing.T) {
	if got, want := pow(0x1p-1072, 0.25), 0x1p-268; math.Abs(got/want-1) > 1e-12 {
		t.Errorf("got %v, want %v", got, want)
	}
}
