package integer

//go:generate go run -C ../../../../tools ./asmgen/integer -pkg integer -out ../plugins/cpu/internal/integer/tile_amd64.s -stubs ../plugins/cpu/internal/integer/tile_amd64.go

import (
	"golang.org/x/sys/cpu"

	"github.com/gohal/gohal/sdk/compute"
)

var (
	avx2Kernels = kernels{group: 2, panel: 16, words: wordsAVX2, tiles: [tileRows]func(*tile){
		tile1AVX2, tile2AVX2, tile3AVX2, tile4AVX2, tile5AVX2, tile6AVX2,
	}}
	vnniKernels = kernels{group: 4, panel: 64, words: wordsAVX512, tiles: [tileRows]func(*tile){
		tile1AVX512, tile2AVX512, tile3AVX512, tile4AVX512, tile5AVX512, tile6AVX512,
	}}
)

func kernelsOf(path compute.Path) *kernels {
	switch {
	case path == compute.AVX512 && cpu.X86.HasAVX512VNNI:
		return &vnniKernels
	case path == compute.AVX512 || path == compute.AVX2:
		return &avx2Kernels
	}
	return &portableKernels
}
