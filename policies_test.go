package berth_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

func labelled(app berth.AppSpec, key, value string) berth.AppSpec {
	app.Labels = map[string]string{key: value}
	return app
}

// atHome holds out for a minute for the node in the app's label, and then takes n3 too.
func atHome(r placement.Request) (placement.Set, time.Duration) {
	home, has := r.App.Label("home")
	switch {
	case !has:
		return nil, 0
	case r.Waited < time.Minute:
		return placement.Among(r.Set, home), time.Minute - r.Waited
	}
	return placement.Among(r.Set, home, "n3"), 0
}

func TestATaskHoldsOutForItsOwnSetAcrossARestart(t *testing.T) {
	r := newRig(t, berth.Config{SetFor: atHome}, "cpu=1", "cpu=1", "cpu=1")
	r.submit(labelled(jobOf("a", "", 3, "cpu=1"), "home", "n2")).expect("start a/0 n2").wakesAt(60)
	assert.Equal(t, berth.Reason{Kind: berth.AwaitingLocality, Wait: time.Minute}, r.why("a").Reasons[0])
	r.at(30).restart().expect("").wakesAt(60).at(60).expect("start a/1 n3")
	r.finish("a/0").expect("start a/2 n2")
}

func TestAGangHasOneSetForItsPlaces(t *testing.T) {
	r := newRig(t, berth.Config{SetFor: atHome}, "cpu=3", "cpu=2", "cpu=1")
	g := labelled(gangJob("g", "", 3, 3, "cpu=1"), "home", "n2")
	g.Gang.Timeout = 0
	r.submit(g).expect("").at(60).expect("start g/0 n2, start g/1 n2, start g/2 n3")
}

func TestAClaimWaitsOutItsChoosinessAndStaysInItsSet(t *testing.T) {
	tree := treeOf(t, guaranteed("owner", "cpu=1"), queue.Config{Name: "borrower"})
	r := newRig(t, berth.Config{Queues: tree, SetFor: atHome}, "cpu=1", "cpu=1").running(jobOf("b", "borrower", 2, "cpu=1"))
	r.submit(labelled(jobOf("o", "owner", 1, "cpu=1"), "home", "n1")).at(59).expect("").at(60).expect("evict b/0 n1, earmark o n1")
}

func TestRankOrdersTheAppsOfALeafAfterPriority(t *testing.T) {
	byDeadline := func(_ placement.View, app *placement.App) int64 {
		text, _ := app.Label("deadline")
		deadline, _ := strconv.ParseInt(text, 10, 64)
		return deadline
	}
	r := newRig(t, berth.Config{Rank: byDeadline}, "cpu=4").submit(
		labelled(jobOf("late", "", 1, "cpu=1"), "deadline", "9"), labelled(jobOf("soon", "", 1, "cpu=1"), "deadline", "2"),
		labelled(jobOf("tied", "", 1, "cpu=1"), "deadline", "2"), labelled(jobOf("vip", "", 1, "cpu=1", withPriority(1)), "deadline", "99"))
	r.restart().expect("start vip/0 n1, start soon/0 n1, start tied/0 n1, start late/0 n1")
}

func TestRankFollowsTheAppsOwnRuns(t *testing.T) {
	leastUsed := func(v placement.View, app *placement.App) int64 { return v.AppUsage(app).Used.Get("cpu").Whole() }
	r := newRig(t, berth.Config{Rank: leastUsed}, "cpu=4").submit(jobOf("a", "", 2, "cpu=1"), jobOf("b", "", 2, "cpu=1"))
	r.expect("start a/0 n1, start b/0 n1, start a/1 n1, start b/1 n1")
}

var web = placement.Selector{"app": {"web"}}

func withRules(rules ...placement.Rule) func(*berth.TaskSpec) {
	return func(t *berth.TaskSpec) { t.Labels, t.Rules = map[string]string{"app": "web"}, rules }
}

func zonedRig(t *testing.T) *rig {
	r := newRig(t, berth.Config{Order: placement.FirstFit()})
	r.node("a1", "cpu=4", "zone", "a")
	r.node("a2", "cpu=4", "zone", "a")
	r.node("b1", "cpu=1", "zone", "b")
	r.node("bare", "cpu=4")
	return r
}

func TestApartKeepsOutOfANodeOrADomain(t *testing.T) {
	r := zonedRig(t)
	r.ok(r.PutForeign(placement.ForeignSpec{ID: "f", Node: "a2", Labels: map[string]string{"app": "web"}}))
	r.submit(jobOf("w", "", 4, "cpu=1", withRules(placement.Apart("", web)))).expect("start w/0 a1, start w/1 b1, start w/2 bare")
	assert.Contains(t, r.why("w").String(), "apart by node: app=web")
	r.RemoveForeign("f")
	r.expect("start w/3 a2")

	zonedRig(t).submit(jobOf("w", "", 4, "cpu=1", withRules(placement.Apart("zone", web)))).
		expect("start w/0 a1, start w/1 b1, start w/2 bare, start w/3 bare")
}

func TestSpreadWaitsForTheLeastDomain(t *testing.T) {
	r := zonedRig(t).submit(jobOf("w", "", 5, "cpu=1", withRules(placement.SpreadOver("zone", web, 1))))
	r.expect("start w/0 a1, start w/1 b1, start w/2 a1").restart().expect("")
	r.node("b2", "cpu=1", "zone", "b")
	r.expect("start w/3 b2, start w/4 a1")
}

func TestAGangsPlaceholdersAreSpread(t *testing.T) {
	g := gangJob("g", "", 3, 0, "cpu=1")
	g.Gang.Groups[0].Labels, g.Gang.Groups[0].Rules = map[string]string{"app": "web"}, []placement.Rule{placement.SpreadOver("zone", web, 1)}
	zonedRig(t).submit(g).expect("placeholder g a1, placeholder g b1, placeholder g a1")
}

func TestARuleThatMakesNoSenseIsRefused(t *testing.T) {
	for cause, rule := range map[string]placement.Rule{
		"must be":             {Kind: "Apart", Match: web},
		"matches no label":    placement.Apart("zone", nil),
		"lists no value":      placement.Apart("zone", placement.Selector{"app": nil}),
		"is negative":         placement.SpreadOver("zone", web, -1),
		"apart has a MaxSkew": {Kind: placement.ApartRule, Match: web, MaxSkew: 1},
	} {
		assert.ErrorContains(t, zonedRig(t).Submit(dayOne, jobOf("w", "", 1, "cpu=1", withRules(rule))), cause)
	}
}

func TestVictimsThatComeBackBesideAnEarmarkAreNotEvictedForEver(t *testing.T) {
	r := treeRig(t, "cpu=4", guaranteed("owner", "cpu=1"), queue.Config{Name: "borrower"})
	r.running(jobOf("b", "borrower", 2, "cpu=1", withRules(), withPriority(1))).submit(jobOf("o", "owner", 1, "cpu=1", withRules(placement.Apart("", web))))
	evictions := 0
	for seconds := 30; seconds < 1000; seconds += 30 {
		if r.at(seconds).restart().pass(berth.Options{}); len(r.decided(berth.Evict)) > 0 {
			evictions++
			r.leave("b/0").pass(berth.Options{}) // and comes back, since the claimant still waits for the other
			r.leave("b/1").pass(berth.Options{})
		}
	}
	assert.Equal(t, 3, evictions)
}

func TestAMemberWithoutTheRulesOfItsGroupIsRefused(t *testing.T) {
	spec := gangJob("g", "", 2, 2, "cpu=1")
	spec.Gang.Groups[0].Rules = []placement.Rule{placement.Apart("", web)}
	assert.ErrorContains(t, zonedRig(t).Submit(dayOne, spec), "its group has rules")
}

func TestExplainNamesTheRuleThatKeepsAGangApart(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=4", "cpu=4").submit(gangJob("g", "", 3, 3, "cpu=1", withRules(placement.Apart("", web)))).expect("")
	assert.Contains(t, r.why("g").String(), "apart by node")
}

func TestAPanicInARankLeavesAWakeUp(t *testing.T) {
	panics := true
	r := newRig(t, berth.Config{Rank: func(placement.View, *placement.App) int64 {
		if panics {
			panic("no rank")
		}
		return 0
	}}, "cpu=1").submit(jobOf("a", "", 1, "cpu=1"))
	assert.Panics(t, func() { r.pass(berth.Options{}) })
	panics = false
	r.wakesAt(0).expect("start a/0 n1")
}
