package queue_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func submit(t *testing.T, u *queue.Usage, id, path, user string) {
	t.Helper()
	require.NoError(t, u.Submit(queue.App{ID: id, Queue: path, User: user}))
}

func TestUserLimitCountsEveryLeaf(t *testing.T) {
	u := queue.NewUsage(build(t, queue.Config{
		Name: "p", Limits: limits{{Users: []string{"*"}, Max: limit("cpu=10")}},
		Children: configs{{Name: "a"}, {Name: "b", Max: limit("cpu=5, gpu=0")}},
	}))
	submit(t, u, "early", "root.p.a", "ann")
	submit(t, u, "late", "root.p.b", "ann")
	submit(t, u, "peer", "root.p.b", "bob")
	require.NoError(t, u.Charge("early", vector("cpu=8")))

	headroom, err := u.Headroom("late")
	require.NoError(t, err)
	assert.Equal(t, limit("cpu=2, gpu=0"), headroom)
	err = u.Charge("late", vector("cpu=4"))
	require.ErrorIs(t, err, queue.ErrOverQuota)
	require.EqualError(t, err, `user "ann" in root.p is short of cpu=2 under its limit of cpu=10`)
	require.NoError(t, u.Charge("peer", vector("cpu=4")))
}

func TestMaxAppsCountsRunningApps(t *testing.T) {
	u := queue.NewUsage(build(t, queue.Config{Name: "default", MaxApps: 1}))
	submit(t, u, "a", "", "")
	submit(t, u, "b", "", "")
	require.NoError(t, u.Charge("a", vector("cpu=1")))
	require.NoError(t, u.Charge("a", vector("cpu=1")))
	require.EqualError(t, u.Charge("b", vector("cpu=1")), "queue root.default is at its limit on running apps, 1")
	require.NoError(t, u.Release("a", vector("cpu=2")))
	require.NoError(t, u.Charge("b", vector("cpu=1")))
}

func TestBadCallsChangeNothing(t *testing.T) {
	var u queue.Usage
	submit(t, &u, "a", "", "")
	submit(t, &u, "b", "", "")
	require.NoError(t, u.Charge("a", vector("memory=4Ei")))

	require.ErrorIs(t, u.Submit(queue.App{ID: "a"}), queue.ErrDuplicateApp)
	require.ErrorIs(t, u.Submit(queue.App{ID: "c", Queue: "root.x"}), queue.ErrUnknown)
	require.ErrorIs(t, u.Charge("c", vector("cpu=1")), queue.ErrUnknownApp)
	require.ErrorIs(t, u.SetQueues(nil), queue.ErrInvalid)
	require.ErrorIs(t, u.RemoveApp("c"), queue.ErrUnknownApp)
	require.ErrorIs(t, u.Charge("b", vector("memory=4Ei")), resources.ErrOverflow)
	require.ErrorIs(t, u.Release("b", vector("memory=1")), resources.ErrNegative)
	assert.Equal(t, vector("memory=4Ei"), u.Used("root"))
}

func TestReloadDrainsAndKeepsCharges(t *testing.T) {
	u := queue.NewUsage(build(t, queue.Config{Name: "gone", Max: limit("cpu=4")}, queue.Config{Name: "cut"}))
	submit(t, u, "g", "root.gone", "")
	submit(t, u, "c", "root.cut", "")
	require.NoError(t, u.Charge("c", vector("cpu=4")))

	require.NoError(t, u.SetQueues(build(t, queue.Config{Name: "cut", Max: limit("cpu=2")})))
	assert.Equal(t, vector("cpu=4"), u.Used("root.cut"))
	require.ErrorIs(t, u.Charge("c", vector("cpu=1m")), queue.ErrOverQuota)
	require.NoError(t, u.Charge("c", vector("gpu=1")))

	q, err := u.Queue("g")
	require.NoError(t, err)
	assert.True(t, q.Draining())
	require.NoError(t, u.Charge("g", vector("cpu=4")))
	require.ErrorIs(t, u.Charge("g", vector("cpu=1")), queue.ErrOverQuota)
	require.ErrorIs(t, u.Submit(queue.App{ID: "new", Queue: "root.gone"}), queue.ErrUnknown)
}

// Under random calls and reloads, usage is the sum of its parts, and a charge
// passes exactly when it is within the headroom.
func TestUsageIsTheSumOfItsParts(t *testing.T) {
	trees := []*queue.Tree{
		build(t, queue.Config{Name: "p", Max: limit("cpu=12"), Children: configs{{Name: "a", Max: limit("cpu=6")}, {Name: "b"}}}),
		build(t, queue.Config{Name: "p", Limits: limits{{Users: []string{"*"}, Max: limit("cpu=5")}}, Template: &queue.Config{}}),
		build(t, queue.Config{Name: "p", Max: limit("cpu=3")}),
	}
	paths := []string{"root.p", "root.p.a", "root.p.b", "root.p.a.x"}
	random := rand.New(rand.NewPCG(1, 2))
	u := queue.NewUsage(trees[0])
	where, used := map[string]string{}, map[string]int64{}
	for range 5000 {
		id, n := strconv.Itoa(random.IntN(8)), random.Int64N(4)
		amount, err := resources.New(resources.Whole("cpu", n))
		require.NoError(t, err)
		switch random.IntN(10) {
		case 0:
			require.NoError(t, u.SetQueues(trees[random.IntN(len(trees))]))
		case 1:
			require.Equal(t, where[id] != "", u.RemoveApp(id) == nil)
			where[id], used[id] = "", 0
		case 2, 3, 4:
			if path := paths[random.IntN(len(paths))]; u.Submit(queue.App{ID: id, Queue: path, User: strconv.Itoa(int(n % 2))}) == nil {
				where[id] = path
			}
		case 5:
			if u.Release(id, amount) == nil {
				used[id] -= n
			}
		default:
			headroom, unknown := u.Headroom(id)
			allowed := unknown == nil && amount.Within(headroom)
			require.Equal(t, allowed, u.Charge(id, amount) == nil)
			if allowed {
				used[id] += n
			}
		}
		for _, path := range paths {
			var sum int64
			for id, in := range where {
				if strings.HasPrefix(in+".", path+".") {
					sum += used[id]
				}
			}
			require.Equal(t, sum, u.Used(path).Get("cpu").Whole())
		}
	}
}

func TestTurns(t *testing.T) {
	type app struct {
		path     string
		priority int32
	}
	for name, c := range map[string]struct {
		root queue.Config
		apps []app
		want string // who gets each of six CPUs
	}{
		"fifo":                           {queue.Config{}, []app{{}, {}}, "000000"},
		"fair":                           {queue.Config{Order: queue.Fair}, []app{{}, {}}, "010101"},
		"priority before order":          {queue.Config{Order: queue.Fair}, []app{{}, {"", 1}}, "111111"},
		"priority breaks ties when fair": {queue.Config{Order: queue.Fair, IgnorePriority: queue.On}, []app{{}, {"", 1}}, "101010"},
		"fifo ignoring priority":         {queue.Config{IgnorePriority: queue.On}, []app{{}, {"", 1}}, "000000"},
		"shares of guarantees": {
			queue.Config{Children: configs{{Name: "a", Guarantee: limit("cpu=2")}, {Name: "b", Guarantee: limit("cpu=4")}}},
			[]app{{"root.a", 0}, {"root.b", 0}}, "011011",
		},
		"what does not fit is passed over": {
			queue.Config{Children: configs{{Name: "a", Max: limit("cpu=2")}, {Name: "b"}}},
			[]app{{"root.a", 9}, {"root.b", 0}}, "001111",
		},
		"offsets saturate": {
			queue.Config{Children: configs{{Name: "a"}, {Name: "b", PriorityOffset: math.MaxInt32}}},
			[]app{{"root.a", 5}, {"root.b", 1}}, "111111",
		},
		"a fence hides priority": {
			queue.Config{Children: configs{{Name: "a", PriorityFence: true, PriorityOffset: 1}, {Name: "b"}}},
			[]app{{"root.a", 9}, {"root.b", 2}}, "111111",
		},
		"a queue shows its highest priority, not its next app's": {
			queue.Config{Children: configs{{Name: "a"}, {Name: "b", IgnorePriority: queue.On}}},
			[]app{{"root.a", 5}, {"root.b", 0}, {"root.b", 9}}, "111111",
		},
	} {
		tree, err := queue.New(c.root)
		require.NoError(t, err)
		u := queue.NewUsage(tree)
		var requests []queue.Request
		for i, a := range c.apps {
			submit(t, u, strconv.Itoa(i), a.path, "")
			requests = append(requests, queue.Request{App: strconv.Itoa(i), Amount: vector("cpu=1"), Priority: a.priority})
		}
		var turns strings.Builder
		for {
			i, ok := u.Next(vector("cpu=6"), requests)
			if !ok {
				break
			}
			require.NoError(t, u.Charge(requests[i].App, requests[i].Amount))
			turns.WriteString(requests[i].App)
		}
		assert.Equal(t, c.want, turns.String(), name)
	}
}

func TestARestartKeepsTheLimitOfAQueueThatDrains(t *testing.T) {
	tree, err := queue.New(queue.Config{Children: []queue.Config{{Name: "old", Limits: []queue.UserLimit{
		{Users: []string{"*"}, Max: resources.MustParseLimit("cpu=1")}}}}})
	require.NoError(t, err)
	u := queue.NewUsage(tree)
	require.NoError(t, u.Submit(queue.App{ID: "a", Queue: "root.old"}))
	require.NoError(t, u.SetQueues(queue.Default()))
	u, err = queue.RestoreUsage(queue.Default(), u.Accounts())
	require.NoError(t, err)
	require.ErrorIs(t, u.Charge("a", resources.MustParse("cpu=2")), queue.ErrOverQuota)
}
