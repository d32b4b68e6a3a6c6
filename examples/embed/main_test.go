package main

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/gohal/gohal/plugins/cpu"
)

func TestMain(m *testing.M) {
	cpu.ServeIfAsked()
	os.Exit(m.Run())
}

func Example() {
	if err := run(context.Background(), "../digits/model.onnx"); err != nil {
		log.Fatal(err)
	}
	// Output: [0.00 1.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00]
}
