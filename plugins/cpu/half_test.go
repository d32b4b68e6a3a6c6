package cpu

import (
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
	"github.com/gohal/gohal/sdk/conformance"
)

func TestHalfIsAnnouncedOnlyWhereItIsUsed(t *testing.T) {
	for _, path := range compute.Paths() {
		for option, want := range map[string]bool{"false": false, "true": path.HasHalf()} {
			devices, err := Plugin().Devices(hal.Options{
				optionPath: path.String(), optionAffinity: affinityNone, hal.OptionHalf: option,
			})
			if err != nil {
				t.Fatal(err)
			}
			if info := devices[0].Info; (info.Products == hal.BFloat16) != want || info.FlushesDenormals != want {
				t.Errorf("%v, half=%s: products are %v, flushing is %v", path, option, info.Products, info.FlushesDenormals)
			}
		}
	}
}

// Without the instructions, this runs on their twin in plain Go.
func TestRoundedProductsConform(t *testing.T) {
	s := settings{path: compute.Portable, threads: 2, half: true}
	if fastest := compute.Paths()[0]; (compute.Engine{Path: fastest, Half: true}).Rounds(64, 64) {
		s.path = fastest
	}
	p := Plugin()
	p.Devices = func(hal.Options) ([]*sdk.Device, error) { return []*sdk.Device{newDevice(s)}, nil }
	conformance.Test(t, conformance.Config{
		Backend: p.Backend(), Options: hal.Options{hal.OptionHalf: "true"},
		Run: "^(MatMul|Conv|ConvTranspose|Attention|LSTM|GRU|RNN|pattern)/",
	})
}
