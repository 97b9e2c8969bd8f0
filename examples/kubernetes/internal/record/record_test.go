package record

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/placement"
)

// These were written by version 1, and every later release must read them.
const (
	appV1 = `{"v":1,"pod":"uid","revision":7,"queue":"root.a","submitted":"2030-01-01T00:00:00Z",` +
		`"gang":{"taskGroups":"[]","parameters":"x=1","minMember":2,"since":"2030-01-01T00:01:00Z","deadline":"2030-01-01T00:15:00Z",` +
		`"phase":"broken","finished":{"g":1},"waived":{"g":2},"failure":"why"},` +
		`"holds":[{"id":"9007199254740993","turn":"5","kind":"placeholder","group":"g","node":"n","demand":"cpu=1","pod":"m","starting":true},` +
		`{"id":"6","kind":"reservation","deadline":"2030-01-01T01:00:00Z","pod":"t"}],"allHolds":true}`
	evictionV1 = `{"v":1,"pod":"uid","for":"ns/app","ground":"reclaim","deadline":"2030-01-01T00:00:30Z"}`
)

func annotated(key, text string) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "uid", Annotations: map[string]string{key: text}}}
}

func TestVersion1(t *testing.T) {
	app, err := ReadApp(annotated(AppKey, appV1), "uid")
	require.NoError(t, err)
	assert.JSONEq(t, appV1, app.Encode("uid"))
	assert.Equal(t, time.Date(2030, 1, 1, 0, 15, 0, 0, time.UTC), app.Gang.Deadline)

	member, err := app.Holds[0].Fact("app")
	require.NoError(t, err)
	assert.Equal(t, placement.HoldID(1<<53+1), member.ID)
	assert.Equal(t, []string{"m", "", "cpu=1"}, []string{member.Member, member.Task, member.Demand.String()})
	task, err := app.Holds[1].Fact("app")
	require.NoError(t, err)
	assert.Equal(t, "t", task.Task)
	assert.Equal(t, app.Holds[1], HoldOf(task))

	eviction, err := ReadEviction(annotated(EvictionKey, evictionV1))
	require.NoError(t, err)
	assert.JSONEq(t, evictionV1, eviction.Encode("uid"))
}

func TestWhatIsNotRead(t *testing.T) {
	copied, err := ReadApp(annotated(AppKey, appV1), "another")
	require.NoError(t, err)
	assert.Nil(t, copied)
	for _, text := range []string{``, `{}`, `{"v":2,"pod":"uid"}`, `{"v":1,"pod":"uid","holds":7}`} {
		_, err := ReadApp(annotated(AppKey, text), "uid")
		require.ErrorIs(t, err, ErrUnreadable, text)
	}
	_, err = Hold{Kind: "other"}.Fact("app")
	require.ErrorIs(t, err, ErrUnreadable)
}

func FuzzRead(f *testing.F) {
	f.Add(appV1)
	f.Add(evictionV1)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := ReadEviction(annotated(EvictionKey, text)); err != nil {
			require.ErrorIs(t, err, ErrUnreadable)
		}
		app, err := ReadApp(annotated(AppKey, text), "uid")
		if err != nil {
			require.ErrorIs(t, err, ErrUnreadable)
		}
		if app == nil {
			return
		}
		for _, hold := range app.Holds {
			if fact, err := hold.Fact("app"); err == nil {
				require.Equal(t, hold.ID, HoldOf(fact).ID)
			}
		}
		if encoded := app.Encode("uid"); encoded != "" { // Go reads some time zones that it will not write
			again, err := ReadApp(annotated(AppKey, encoded), "uid")
			require.NoError(t, err)
			require.Equal(t, encoded, again.Encode("uid"))
		}
	})
}
