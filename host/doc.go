// Package host is what a program imports to use accelerators. It finds backend plugins, runs
// each in a process of its own, and replaces one that crashes or hangs. It needs no cgo, and
// knows backends through package hal alone.
//
// A service opens a [Runtime] and loads a [Model], which any number of goroutines may run and
// which outlives a crash of its plugin. Numeric code takes a [Device] and queues operators on a
// [Stream].
//
// Errors match the codes of package hal with errors.Is, or else the error of a context that ended.
package host
