package simd

import "testing"

func TestOnlyAVX512FunctionsMayUseAVX512(t *testing.T) {
	for assembly, ok := range map[string]bool{
		"\n// func fAVX2()\n// Requires: AVX\nVADDPS Y1, Y2, Y15":       true,
		"\n// func fAVX2()\n// Requires: AVX\nVADDPS Y1, Y2, Y16":       false,
		"\n// func fAVX2()\n// Requires: AVX512F\nVRCP14PS Y1, Y2":      false,
		"\n// func fAVX512()\n// Requires: AVX512F\nVADDPS Y1, Y2, Y16": true,
	} {
		if err := checkAVX2(assembly); (err == nil) != ok {
			t.Errorf("%q: got %v", assembly, err)
		}
	}
}
