package vec

import "github.com/gohal/gohal/sdk/compute"

//go:generate go run -C ../../../../tools ./asmgen/vec -pkg vec -out ../plugins/cpu/internal/vec/kernels_amd64.s -stubs ../plugins/cpu/internal/vec/kernels_amd64.go -table ../plugins/cpu/internal/vec/table_amd64.go

func rowKernelsOf(path compute.Path) *rowKernels {
	switch path {
	case compute.AVX2:
		return &avx2Rows
	case compute.AVX512:
		return &avx512Rows
	}
	return &portableRows
}

var avx2Rows = rowKernels{
	folds: [...]func(*rows){Sum: sumRowsAVX2, Product: productRowsAVX2, Max: maxRowsAVX2, Min: minRowsAVX2},
	peak:  peakRowsAVX2, squares: squaresRowsAVX2, exp: expRowsAVX2, expKeepingShifted: expKeepingShiftedRowsAVX2,
	normalize: normalizeRowsAVX2, spread: spreadRowsAVX2,
}

var avx512Rows = rowKernels{
	folds: [...]func(*rows){Sum: sumRowsAVX512, Product: productRowsAVX512, Max: maxRowsAVX512, Min: minRowsAVX512},
	peak:  peakRowsAVX512, squares: squaresRowsAVX512, exp: expRowsAVX512, expKeepingShifted: expKeepingShiftedRowsAVX512,
	normalize: normalizeRowsAVX512, spread: spreadRowsAVX512,
}
