//go:build !amd64

package vec

func findMap(string) (avx2 routine, lane int) { return 0, 0 }

func callMap(routine, *sweep) {}

func findRows(string) (avx2 routine, lane int) { return 0, 0 }

func callRows(routine, *rows) {}
