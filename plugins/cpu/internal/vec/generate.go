package vec

//go:generate go run -C ../../../../tools ./asmgen/vec -pkg vec -out ../plugins/cpu/internal/vec/kernels_amd64.s -stubs ../plugins/cpu/internal/vec/kernels_amd64.go -table ../plugins/cpu/internal/vec/table_amd64.go
