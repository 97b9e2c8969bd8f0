package resources_test

import (
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/resources"
)

func TestParseAmount(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       resources.Amount
		printed    string
	}{
		{"cpu", "500m", resources.Milli("cpu", 500), "500m"},
		{"cpu", "1.5", resources.Milli("cpu", 1500), "1500m"},
		{"cpu", ".1", resources.Milli("cpu", 100), "100m"},
		{"cpu", "+2.", resources.Whole("cpu", 2), "2"},
		{"cpu", "-0", resources.Whole("cpu", 0), "0"},
		{"cpu", "1e3", resources.Whole("cpu", 1000), "1000"},
		{"cpu", "1E-3", resources.Milli("cpu", 1), "1m"},
		{"cpu", "2000000n", resources.Milli("cpu", 2), "2m"},
		{"cpu", "9223372036854775807m", resources.Milli("cpu", math.MaxInt64), "9223372036854775807m"},
		{"nvidia.com/gpu", "0.3", resources.Milli("nvidia.com/gpu", 300), "300m"},
		{"memory", "4Gi", resources.Whole("memory", 4<<30), "4Gi"},
		{"memory", "1.5Gi", resources.Whole("memory", 3<<29), "1536Mi"},
		{"memory", "500G", resources.Whole("memory", 500_000_000_000), "500G"},
		{"memory", "1E", resources.Whole("memory", int64(1e18)), "1E"},
		{"memory", "7Ei", resources.Whole("memory", 7<<60), "7Ei"},
		{"memory", "0e999999999999999999999", resources.Whole("memory", 0), "0"},
		{"pods", "1Ki", resources.Whole("pods", 1024), "1024"},
		{"pods", "3000m", resources.Milli("pods", 3000), "3"},
	} {
		got, err := resources.ParseAmount(c.name, c.text)
		require.NoError(t, err, c.text)
		assert.Equal(t, c.want, got, c.text)
		assert.Equal(t, c.printed, got.Quantity(), c.text)
	}
}

func TestParseAmountRefuses(t *testing.T) {
	for cause, inputs := range map[error][]string{
		resources.ErrSyntax: {"cpu=", "cpu=.", "cpu=m", "cpu=1K", "cpu=1ki", "cpu=1 ", "cpu=1e", "cpu=1e+", "cpu=1e1.5", "cpu=0x10",
			"cpu=1_000", "cpu=--1", "cpu=NaN", "memory=4GB", "cpu=0e99999x", "cpu=" + strings.Repeat("0", 101)},
		resources.ErrNegative:  {"cpu=-1", "cpu=-1m"},
		resources.ErrOverflow:  {"memory=8Ei", "memory=9223372036854775808", "cpu=9223372036854776", "cpu=1e99999999999999999999"},
		resources.ErrPrecision: {"cpu=0.0001", "cpu=1u", "memory=500m", "memory=0.1Ki", "cpu=1e-99999999999999999999"},
		resources.ErrName:      {"=1", "a b=1", "a,b=1", "a\x00=1", "\xff=1", strings.Repeat("a", 318) + "=1"},
	} {
		for _, input := range inputs {
			name, text, _ := strings.Cut(input, "=")
			_, err := resources.ParseAmount(name, text)
			require.ErrorIs(t, err, cause, input)
			var typed *resources.Error
			require.ErrorAs(t, err, &typed)
			assert.Equal(t, name, typed.Resource)
		}
	}
}

func TestBadValuesSurfaceInConstructors(t *testing.T) {
	for _, c := range []struct {
		amount resources.Amount
		cause  error
	}{
		{resources.Whole("cpu", int8(-1)), resources.ErrNegative},
		{resources.Milli("memory", -1000), resources.ErrNegative},
		{resources.Whole("cpu", math.MaxInt64/1000+1), resources.ErrOverflow},
		{resources.Whole("memory", uint64(math.MaxInt64+1)), resources.ErrOverflow},
		{resources.Milli("cpu", uint64(math.MaxUint64)), resources.ErrOverflow},
		{resources.Milli("memory", 1500), resources.ErrPrecision},
		{resources.Amount{}, resources.ErrName},
		{resources.Whole("pods", 0), resources.ErrDuplicate},
	} {
		_, err := resources.New(resources.Whole("pods", 1), c.amount)
		require.ErrorIs(t, err, c.cause)
		_, err = resources.NewLimit(resources.Whole("pods", 1), c.amount)
		require.ErrorIs(t, err, c.cause)
	}
}

func TestGetters(t *testing.T) {
	assert.EqualValues(t, 0, resources.Milli("cpu", 0).Whole())
	assert.EqualValues(t, 1, resources.Milli("cpu", 1000).Whole())
	assert.EqualValues(t, 2, resources.Milli("cpu", 1001).Whole())
	assert.EqualValues(t, math.MaxInt64/1000+1, resources.Milli("cpu", math.MaxInt64).Whole())

	milli, ok := resources.Whole("pods", 3).Milli()
	assert.True(t, ok)
	assert.EqualValues(t, 3000, milli)
	_, ok = resources.Whole("memory", 1<<60).Milli()
	assert.False(t, ok)
}

// FuzzParseAmount checks that printing round-trips, and compares plain numbers with math/big.
func FuzzParseAmount(f *testing.F) {
	for _, seed := range []string{"500m", "1.5", "4Gi", "1e3", "-1", "12.50e-1", "9223372036854775807"} {
		f.Add("cpu", seed)
		f.Add("memory", seed)
	}
	plain := regexp.MustCompile(`^\d{1,30}(\.\d{1,30})?(e-?\d{1,3})?$`)
	f.Fuzz(func(t *testing.T, name, text string) {
		got, err := resources.ParseAmount(name, text)
		if err == nil {
			again, err := resources.ParseAmount(name, got.Quantity())
			require.NoError(t, err)
			require.Equal(t, got, again)
		}
		if plain.MatchString(text) {
			want, _ := new(big.Rat).SetString(text)
			got, err := resources.ParseAmount("memory", text)
			require.Equal(t, want.IsInt() && want.Num().IsInt64(), err == nil)
			if err == nil {
				require.Equal(t, want.Num().Int64(), got.Whole())
			}
		}
	})
}

func TestAnAmountSurvivesAsText(t *testing.T) {
	for _, want := range []resources.Amount{{}, resources.Milli("cpu", 500), resources.Whole("memory", 0)} {
		text, err := want.MarshalText()
		require.NoError(t, err)
		got := resources.Whole("other", 1)
		require.NoError(t, got.UnmarshalText(text))
		require.ErrorIs(t, got.UnmarshalText([]byte("a=1, b=2")), resources.ErrSyntax)
		assert.Equal(t, want, got)
	}
	_, err := resources.Whole("cpu", -1).MarshalText()
	require.ErrorIs(t, err, resources.ErrNegative)
}

func TestUnitsAreTheSmallestOfEachResource(t *testing.T) {
	for _, c := range []struct {
		amount resources.Amount
		units  int64
	}{
		{resources.Whole("cpu", 2), 2000},
		{resources.Milli("nvidia.com/gpu", 250), 250},
		{resources.Whole("memory", 2), 2},
		{resources.Whole("cpu", 0), 0},
		{resources.Milli("cpu", int64(math.MaxInt64)), math.MaxInt64},
	} {
		assert.Equal(t, c.units, c.amount.Units(), c.amount)
		assert.Equal(t, c.amount, resources.Units(c.amount.Name(), c.units))
	}
}

func TestNegativeUnitsReadAsZeroAndAreRefused(t *testing.T) {
	bad := resources.Units("cpu", -1)
	assert.Zero(t, bad.Units())
	_, err := resources.New(bad)
	require.ErrorIs(t, err, resources.ErrNegative)
}
