package placement_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/sampletest"
	"github.com/berth-scheduler/berth/placement"
)

const savedLessons = "../testdata/formats/v1/facts-lessons.json"

func readSample[T any](t testing.TB, path string) (sample T, text []byte) {
	text = must(os.ReadFile(path))
	require.NoError(t, json.Unmarshal(text, &sample))
	return sample, text
}

func TestASavedLessonKeepsItsMeaning(t *testing.T) {
	facts, text := readSample[placement.Facts](t, savedLessons)
	w := newWasteTrial(t, placement.LeastWaste("gpu"))
	w.Ledger = must(placement.Restore(epoch, placement.Config{}, facts))
	w.Learn(w.set)
	require.NoError(t, sampletest.Kept(text, must(json.Marshal(w.View().Facts()))))
	assert.Equal(t, "large", w.choice("gpu=200m"), "both pieces still serve the halves that the lesson expects")
	w.arrive("gpu=700m")
	w.Learn(w.set)
	assert.Equal(t, "small", w.choice("gpu=200m"), "the next lesson was due at the second arrival")
}
