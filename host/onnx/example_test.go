package onnx_test

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx"
)

func ExampleParse_damagedFile() {
	_, err := onnx.Parse([]byte("version https://git-lfs.github.com/spec/v1\n"))
	fmt.Println(errors.Is(err, tensor.ErrInvalidArgument))
	fmt.Println(err)
	// Output:
	// true
	// invalid argument: not a whole ONNX model: it is a Git LFS pointer; run "git lfs pull" to fetch the real file
}
