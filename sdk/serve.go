package sdk

// Serve serves the plugin to the host that started this process, and then exits.
func Serve(p Plugin) {}

// ServeIfAsked serves the plugin and exits if a host started this process as that plugin, and
// otherwise returns at once. Call it first in main.
func ServeIfAsked(p Plugin) {}
