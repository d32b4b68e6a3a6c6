package compute

// This file has no build constraint, so that the arm64 kernels are generated on every machine.

//go:generate go run -C ../../tools ./asmgen/neon -pkg compute -out ../sdk/compute/gemm_arm64
