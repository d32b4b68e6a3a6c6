// Command gohal-plugin-npu-sim serves the NPU simulator to the gohal host that starts it.
package main

import npusim "github.com/gohal/gohal/plugins/npu-sim"

func main() { npusim.Serve() }
