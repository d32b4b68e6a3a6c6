package cpu

import (
	"slices"
	"strconv"
	"testing"

	"github.com/gohal/gohal/hal"
)

func TestModesRankCores(t *testing.T) {
	phone, server := []core{{0, 10}, {1, 10}, {2, 20}, {3, 20}, {4, 30}}, []core{{2, 0}, {5, 0}}
	for _, c := range []struct {
		cores []core
		mode  string
		want  []int
	}{
		{phone, affinityBig, []int{4, 2, 3, 0, 1}},
		{phone, affinityMiddle, []int{2, 3, 4, 0, 1}},
		{phone[:4], affinityMiddle, []int{2, 3, 0, 1}},
		{server, affinityMiddle, []int{2, 5}},
	} {
		if got := rankCores(c.cores, c.mode); !slices.Equal(got, c.want) {
			t.Errorf("%s of %v: got %v, want %v", c.mode, c.cores, got, c.want)
		}
	}
}

func TestCoreListOverridesTheModeAndBoundsTheThreads(t *testing.T) {
	allowed, err := allowedCores()
	if err != nil {
		t.Skip(err)
	}
	last := allowed[len(allowed)-1].id
	options, err := Plugin().Backend().Info().Resolve(hal.Options{
		optionCores: strconv.Itoa(last), optionAffinity: affinityBig, hal.OptionThreads: "4",
	})
	if err != nil {
		t.Fatal(err)
	}
	if s, err := readSettings(options); err != nil || s.threads != 1 || !slices.Equal(s.cores, []int{last}) {
		t.Errorf("got %+v, %v", s, err)
	}
}
