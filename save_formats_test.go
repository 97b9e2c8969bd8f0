package berth_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/sampletest"
	"github.com/berth-scheduler/berth/placement"
)

// A sample of records is one JSON object, with a member for each record.
func readRecordsSample(t testing.TB, path string) (db store, text []byte) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var values map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(text, &values))
	db = store{}
	for key, value := range values {
		db[key] = value
	}
	return db, text
}

func (db store) MarshalJSON() ([]byte, error) {
	values := map[string]json.RawMessage{}
	for key, value := range db {
		values[key] = value
	}
	return json.Marshal(values)
}

func samplePaths(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/formats/*/" + pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

// Each sample of records has the state of the sample of facts with the same name, whose meaning other tests pin.
func TestSavedRecordsKeepTheirMeaningAndLoseNothing(t *testing.T) {
	kinds := map[string]bool{}
	for _, path := range samplePaths(t, "records*.json") {
		db, text := readRecordsSample(t, path)
		r, _, _ := restoreSample(t, strings.Replace(path, "records", "facts", 1))
		want := r.saved()
		require.Equal(t, want, r.restartFrom(db).saved(), path)

		again := store{}
		r.ok(r.Save(again.write))
		written, err := json.Marshal(again)
		r.ok(err)
		require.NoError(t, sampletest.Kept(text, written), path)
		for key := range db {
			kind, _, _ := strings.Cut(key, "/")
			kinds[kind] = true
		}
	}
	require.Equal(t, []string{"app", "backoff", "foreign", "gang", "hold", "ledger", "lesson", "node", "run", "task"}, slices.Sorted(maps.Keys(kinds)))
}

// The samples of facts cover every field, so a new one cannot be left out of the records.
func TestEverySavedFactGoesThroughRecords(t *testing.T) {
	for _, path := range samplePaths(t, "facts*.json") {
		db := store{}
		r, _, _ := restoreSample(t, path)
		r.ok(r.Save(db.write))
		r.isIn(db)
	}
}

// FuzzRecords replaces or adds one record of a sample. What is then accepted must survive another restart.
func FuzzRecords(f *testing.F) {
	var samples []store
	for i, path := range samplePaths(f, "records*.json") {
		db, _ := readRecordsSample(f, path)
		samples = append(samples, db)
		for _, key := range slices.Sorted(maps.Keys(db)) {
			f.Add(uint8(i), key, db[key])
		}
	}
	f.Fuzz(func(t *testing.T, sample uint8, key string, value []byte) {
		db := maps.Clone(samples[int(sample)%len(samples)])
		db[key] = value
		facts, err := berth.ReadRecords(maps.All(db))
		if err != nil {
			refusal, typed := errors.AsType[*placement.InputError](err)
			require.True(t, typed)
			require.Equal(t, key, refusal.Name)
			return
		}
		allowAll(&facts)
		r := newRig(t, berth.Config{})
		if r.Scheduler, err = berth.Restore(r.now, r.config, facts); err != nil {
			return
		}
		r.Schedule(r.now, berth.Options{})
		if err := r.Save(db.write); err != nil { // a damaged time may lead to a deadline that JSON cannot write
			require.ErrorIs(t, err, berth.ErrInvalid)
			return
		}
		r.isIn(db)
	})
}
