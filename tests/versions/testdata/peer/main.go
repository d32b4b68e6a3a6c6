// Command peer is both sides of the protocol, so that one build gives a host and a plugin of a
// version. With no arguments it is the plugin "peer". Given a folder that holds such a plugin and
// a transport's number, it is a host, and prints what worked as JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/sdk"
)

var version string // set by the linker

func plugin(name string) sdk.Plugin {
	dev := sdk.NewDevice(name, sdk.HostMemory())
	for _, kind := range []*op.Kind{op.Add, op.Max, op.Abs, op.Relu} {
		dev.Add(kind, sdk.Reference(kind, tensor.All))
	}
	return sdk.Plugin{Name: name, Version: version, Devices: sdk.Fixed(dev)}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) < 3 {
		sdk.Serve(plugin("peer"))
	}
	ctx := context.Background()
	rt := must(host.Open(ctx, host.Config{
		PluginDirs: os.Args[1:2], Transport: host.Transport(must(strconv.Atoi(os.Args[2]))),
		Backends: []hal.Backend{plugin("local").Backend()},
	}))
	defer rt.Close()
	dev := must(rt.Device(ctx, "peer"))
	s, x := dev.NewStream(), hal.TensorOf([]float32{-1, 2})
	report := map[string]string{"plugin": dev.Plugin().Version, "protocol": dev.Plugin().Protocol.String()}

	report["Abs"] = outcome(s.Download(ctx, s.Abs(s.Upload(x))))
	s.RecordTimed()
	report["Stamp"] = outcome(x, s.Sync(ctx))
	report["Add"] = outcome(s.Download(ctx, s.Add(s.Upload(x), s.Upload(x))))
	for name, kind := range map[string]*op.Kind{"Abs": op.Abs, "Relu": op.Relu} {
		b := graph.NewBuilder()
		b.Output("y", b.Do(kind, b.Input("x", x.Type())))
		devices := map[string]string{"Abs": "peer,local", "Relu": "peer"}[name]
		model := must(rt.Load(ctx, must(b.Graph()), host.On(devices)))
		out, err := model.Run(ctx, host.Inputs{"x": x})
		report["model of "+name] = outcome(out["y"], err) + " on " + model.Plan().Nodes[0].Device
	}
	report["restarts"] = strconv.Itoa(dev.Status().Restarts)
	fmt.Println(string(must(json.Marshal(report))))
}

func outcome(result *hal.Tensor, err error) string {
	switch {
	case errors.Is(err, hal.ErrUnsupported):
		return "unsupported"
	case err != nil:
		return err.Error()
	}
	return fmt.Sprint(result.Floats())
}
