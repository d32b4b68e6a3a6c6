package conv

// This file has no build constraint, so that the arm64 kernels are generated on every machine.

//go:generate go run -C ../../../../tools ./asmgen/neon -pkg conv -out ../plugins/cpu/internal/conv/conv_arm64
