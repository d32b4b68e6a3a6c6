//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gohal/gohal/host/modeltest"
)

// throughput takes the numbers of callers in turn, several times over, so that noise hits them alike.
func (t *trial) throughput() error {
	const rounds = 5
	counts, span := []int{1, 2, 8, 64}, time.Duration(t.scaled(1000))*time.Millisecond
	rates, latencies := map[int][]float64{}, map[int]modeltest.Times{}
	for range rounds {
		for _, callers := range counts {
			start := time.Now()
			times, err := t.hammer(callers, start.Add(span))
			if err != nil {
				return err
			}
			rates[callers] = append(rates[callers], float64(len(times))/time.Since(start).Seconds())
			latencies[callers] = append(latencies[callers], times...)
		}
	}
	rate := func(callers int) float64 { return slices.Sorted(slices.Values(rates[callers]))[rounds/2] }
	for _, callers := range counts {
		times := latencies[callers]
		slices.Sort(times)
		fmt.Printf("%2d callers: %.0f runs/s, p50 %v, p99 %v\n", callers, rate(callers),
			times.Quantile(0.5).Round(time.Microsecond), times.Quantile(0.99).Round(time.Microsecond))
	}
	t.promise(t.short || rate(64) >= rate(2), "throughput at 64 callers is %.2f times that at 2", rate(64)/rate(2))
	return nil
}

func (t *trial) hammer(callers int, until time.Time) (modeltest.Times, error) {
	const rows = 32
	each := make([]modeltest.Times, callers)
	var group errgroup.Group
	for caller := range each {
		group.Go(func() error {
			for start := time.Now(); len(each[caller]) == 0 || start.Before(until); start = time.Now() {
				if err := ask(t.ctx, t.model, rows, caller); err != nil {
					return err
				}
				each[caller] = append(each[caller], time.Since(start))
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(each...), err
}
