package units_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/resources"
)

func TestRoundTrip(t *testing.T) {
	for name, perWhole := range map[string]int64{"cpu": 1000, "amd.com/gpu": 1000, "memory": 1, "vcpu": 1} {
		assert.Equal(t, perWhole, units.PerWhole(name))
		assert.Equal(t, 3*perWhole, units.Raw(resources.Whole(name, 3)))
		for _, raw := range []int64{0, 1, 1500, math.MaxInt64} {
			assert.Equal(t, raw, units.Raw(units.Amount(name, raw)))
		}
	}
}
