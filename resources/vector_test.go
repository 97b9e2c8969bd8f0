package resources_test

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	fuzz "github.com/google/gofuzz"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/resources"
)

// There are enough names to reach the binary search in Get.
var names = strings.Split("abcdefghijklmnopqrst", "")

// A naive is the twin of a vector or a limit.
type naive map[string]int64

func newFuzzer() *fuzz.Fuzzer {
	return fuzz.NewWithSeed(1).NilChance(0).Funcs(func(n *naive, c fuzz.Continue) {
		*n = naive{}
		for range c.Intn(1 << c.Intn(6)) {
			(*n)[names[c.Intn(len(names))]] = []int64{0, 1, 2, 3, 5, 8, 13, c.Int63()}[c.Intn(8)]
		}
	})
}

func (n naive) limit(t *testing.T) resources.Limit {
	t.Helper()
	var amounts []resources.Amount
	for name, value := range n {
		amounts = append(amounts, resources.Whole(name, value))
	}
	l, err := resources.NewLimit(amounts...)
	require.NoError(t, err)
	return l
}

func TestArithmeticMatchesNaiveTwin(t *testing.T) {
	fuzzer := newFuzzer()
	for round := range 1500 {
		var x, y naive
		fuzzer.Fuzz(&x)
		fuzzer.Fuzz(&y)
		v, w := x.limit(t).Vector(), y.limit(t).Vector()
		check := func(f func(a, b *big.Int) *big.Int, cause error, got resources.Vector, err error) {
			want := naive{}
			for _, name := range names {
				n := f(big.NewInt(x[name]), big.NewInt(y[name]))
				if !n.IsInt64() || n.Sign() < 0 {
					require.ErrorIs(t, err, cause)
					return
				}
				want[name] = n.Int64()
			}
			require.NoError(t, err)
			require.Equal(t, want.limit(t).Vector(), got)
		}
		small := func(f func(a, b int64) int64) func(a, b *big.Int) *big.Int {
			return func(a, b *big.Int) *big.Int { return big.NewInt(f(a.Int64(), b.Int64())) }
		}
		got, err := v.Add(w)
		check(new(big.Int).Add, resources.ErrOverflow, got, err)
		got, err = v.Sub(w)
		check(new(big.Int).Sub, resources.ErrNegative, got, err)
		factor := int64(round % 4)
		got, err = v.Mul(factor)
		check(func(a, _ *big.Int) *big.Int { return a.Mul(a, big.NewInt(factor)) }, resources.ErrOverflow, got, err)
		check(small(func(a, b int64) int64 { return max(a-b, 0) }), nil, v.Excess(w), nil)
		check(small(func(a, b int64) int64 { return min(a, b) }), nil, v.Min(w), nil)
		check(small(func(a, b int64) int64 { return max(a, b) }), nil, v.Max(w), nil)

		fits, within, equal, tighter := true, true, true, naive{}
		for _, name := range names {
			require.Equal(t, x[name], v.Get(name).Whole(), "v changed, or Get is wrong")
			a, inX := x[name]
			b, inY := y[name]
			fits, within, equal = fits && a <= b, within && (!inY || a <= b), equal && a == b
			if inX {
				tighter[name] = a
			}
			if inY && (!inX || b < a) {
				tighter[name] = b
			}
		}
		require.Equal(t, fits, v.Fits(w))
		require.Equal(t, within, v.Within(y.limit(t)))
		require.Equal(t, equal, v.Equal(w))
		require.Equal(t, tighter.limit(t), x.limit(t).Min(y.limit(t)))
	}
}

func TestMulRefusesNegativeFactor(t *testing.T) {
	_, err := resources.MustParse("cpu=1").Mul(-1)
	require.ErrorIs(t, err, resources.ErrNegative)
}

func TestZerosAreKeptOnlyInLimits(t *testing.T) {
	quantities := map[string]string{"gpu": "0", "cpu": "2"}
	v, err := resources.FromMap(quantities)
	require.NoError(t, err)
	assert.Equal(t, []resources.Amount{resources.Whole("cpu", 2)}, slices.Collect(v.All()))
	l, err := resources.LimitFromMap(quantities)
	require.NoError(t, err)
	assert.Equal(t, "cpu=2, gpu=0", l.String())
	assert.False(t, resources.MustParse("gpu=1m").Within(l))
	assert.True(t, resources.MustParse("memory=1Ei").Within(l))
}

func TestNewCopiesItsArguments(t *testing.T) {
	amounts := []resources.Amount{resources.Whole("b", 1), resources.Whole("a", 2)}
	v, err := resources.New(amounts...)
	require.NoError(t, err)
	assert.Equal(t, "b", amounts[0].Name())
	clear(amounts)
	assert.Equal(t, "a=2, b=1", v.String())
}

func TestReadingDoesNotAllocate(t *testing.T) {
	v, l := resources.MustParse("cpu=2, memory=4Gi"), resources.MustParseLimit("cpu=2")
	same := v
	var ok bool
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		ok = v.At(1) == v.Get("memory") && v.Fits(v) && v.Within(l) && v.Equal(same) &&
			resources.DominantShare(v, v).Compare(resources.Ratio(1, 1)) == 0
	}))
	assert.True(t, ok)
}

func TestJSON(t *testing.T) {
	var v resources.Vector
	require.NoError(t, json.Unmarshal([]byte(`{"memory": 9007199254740993, "cpu": 0.1, "gpu": "2"}`), &v))
	const want = "cpu=100m, gpu=2, memory=9007199254740993"
	require.Equal(t, want, v.String())

	for text, cause := range map[string]error{
		`{"cpu": 1, "cpu": 2}`: resources.ErrDuplicate,
		`{"cpu": -1}`:          resources.ErrNegative,
		`{"cpu": null}`:        resources.ErrSyntax,
		`{"cpu": {"a": 1}}`:    resources.ErrSyntax,
		`[]`:                   resources.ErrSyntax,
		`null`:                 nil,
	} {
		require.ErrorIs(t, json.Unmarshal([]byte(text), &v), cause, text)
		require.Equal(t, want, v.String())
	}
}

func TestSharesCompareExactly(t *testing.T) {
	const top = math.MaxInt64
	ascending := [][]resources.Share{
		{{}, resources.Ratio(0, 0), resources.Ratio(0, 7), resources.Ratio(-1, 7)},
		{resources.Ratio(1, top)},
		{resources.Ratio(1, 2), resources.Ratio(1<<61, 1<<62)},
		{resources.Ratio(top-2, top-1)}, // as float64, this and the next two are equal
		{resources.Ratio(top-1, top)},
		{resources.Ratio(1, 1)},
		{resources.Ratio(top, 1)},
		{resources.Ratio(1, 0), resources.Ratio(top, 0), resources.Ratio(1, -1)},
	}
	for i, left := range ascending {
		for j, right := range ascending {
			for _, a := range left {
				for _, b := range right {
					assert.Equal(t, min(max(i-j, -1), 1), a.Compare(b), "ranks %d and %d", i, j)
				}
			}
		}
	}
	assert.Equal(t, "0.0%", resources.Share{}.String())
	assert.Equal(t, "infinite", resources.DominantShare(resources.MustParse("gpu=1"), resources.MustParse("cpu=1")).String())
}

func FuzzParse(f *testing.F) {
	f.Add("cpu=2, memory=4Gi, gpu=0")
	f.Add(`{"cpu": 0.5, "a\"b": "1k"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var l resources.Limit
		if l.UnmarshalText([]byte(text)) != nil && l.UnmarshalJSON([]byte(text)) != nil {
			require.True(t, l.IsZero())
			return
		}
		type both struct {
			Limit  resources.Limit
			Vector resources.Vector
		}
		want := both{l, l.Vector()}
		var fromJSON, fromText both
		data, err := json.Marshal(want)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &fromJSON))
		require.Equal(t, want, fromJSON)

		data, _ = want.Limit.MarshalText()
		require.NoError(t, fromText.Limit.UnmarshalText(data))
		data, _ = want.Vector.MarshalText()
		require.NoError(t, fromText.Vector.UnmarshalText(data))
		require.Equal(t, want, fromText)
	})
}

func BenchmarkShareCompare(b *testing.B) {
	x, y := resources.Ratio(3<<40, 7<<41), resources.Ratio(5<<40, 9<<41)
	for b.Loop() {
		x.Compare(y)
	}
}

func BenchmarkFits(b *testing.B) {
	demand, capacity := resources.MustParse("cpu=2, gpu=1, memory=4Gi"), resources.MustParse("cpu=64, gpu=8, memory=1Ti, pods=110")
	for b.Loop() {
		demand.Fits(capacity)
	}
}
