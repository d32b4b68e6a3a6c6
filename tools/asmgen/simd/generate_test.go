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

// The bytes are those that GNU as gives.
func TestBFloat16InstructionsAreEncoded(t *testing.T) {
	for text, want := range map[string]string{
		"VDPBF16PS Z1, Z2, Z3":   "LONG $0x486ef262; WORD $0xd952",
		"VDPBF16PS Z9, Z20, Z31": "LONG $0x405e4262; WORD $0xf952",
		"VCVTNEPS2BF16 Z18, Y8":  "LONG $0x487e3262; WORD $0xc272",
		"VCVTNEPS2BF16 Z13, Y16": "LONG $0x487ec262; WORD $0xc572",
	} {
		if got := encodeBFloat16(text); got != want+" // "+text {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
