// Command gohal-plugin-cpu serves the CPU backend to the gohal host that starts it.
package main

import "github.com/gohal/gohal/plugins/cpu"

func main() { cpu.Serve() }
