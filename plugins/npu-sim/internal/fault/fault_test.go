package fault

import (
	"slices"
	"testing"
)

func failures(plan Plan) (at []int) {
	f := New(plan)
	for i := range 10_000 {
		if f.Launch() != nil {
			at = append(at, i)
		}
	}
	return at
}

func TestARateFollowsItsSeed(t *testing.T) {
	plan := Plan{Kind: Poison, After: 1000, OneIn: 10, Seed: 7}
	first := failures(plan)
	if len(first) < 800 || len(first) > 1000 || first[0] < plan.After {
		t.Errorf("%d failures from launch %d on; want about 900, from 1000 on", len(first), first[0])
	}
	if !slices.Equal(first, failures(plan)) {
		t.Error("one seed gave two patterns")
	}
	plan.Seed = 0
	if one, other := failures(plan), failures(plan); slices.Equal(one, other) {
		t.Error("with no seed, a restarted device would fail at the same launches")
	}
}

func TestEachKindCountsItsOwnOccasions(t *testing.T) {
	f := New(Plan{Kind: OutOfMemory, After: 1, OneIn: 1})
	if f.Launch() != nil || f.Transfer(nil) != 0 || f.Alloc() != nil || f.Alloc() == nil {
		t.Error("the second allocation alone should fail")
	}
}
