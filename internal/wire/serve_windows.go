package wire

// closeOnExec has nothing to do: a host passes no descriptors on Windows.
func closeOnExec(int) {}
