package sampletest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/sampletest"
)

func TestUncovered(t *testing.T) {
	type part struct{ A, B int }
	type whole struct {
		Parts   []part
		Next    *whole
		Skipped int `json:"-"`
	}
	assert.Equal(t, []string{"whole.Next", "whole.Parts"}, sampletest.Uncovered[whole]())
	assert.Equal(t, []string{"whole.Next", "whole.Parts"}, sampletest.Uncovered(whole{Parts: []part{}}))
	first := whole{Parts: []part{{A: 1}}}
	assert.Equal(t, []string{"part.B", "whole.Next"}, sampletest.Uncovered(first))
	assert.Empty(t, sampletest.Uncovered(first, whole{Next: &whole{Parts: []part{{}, {B: 1}}}}))
}

func TestKept(t *testing.T) {
	sample := []byte(`{"a": [{"b": "1"}]}`)
	require.NoError(t, sampletest.Kept(sample, []byte(`{"a": [{"b": "1", "new": 2}], "new": 3}`)))
	for written, want := range map[string]string{
		`{"a": [{"b": 1}]}`:       `.a[0].b was "1" and is 1`,
		`{"a": [{"c": "1"}]}`:     `.a[0].b was "1" and is <nil>`,
		`{"a": [{"b": ["1"]}]}`:   `.a[0].b was`,
		`{"a": [{"b": "1"}, {}]}`: `.a was`,
		`{"a": [7]}`:              `.a[0] was`,
		`{`:                       `unexpected end`,
	} {
		require.ErrorContains(t, sampletest.Kept(sample, []byte(written)), want)
	}
}
