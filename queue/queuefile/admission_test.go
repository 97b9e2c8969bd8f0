package queuefile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/queue/queuefile"
)

const tenants = `queues: [{name: root, adminacl: " admins", queues: [
  {name: default, submitacl: guest},
  {name: open, submitacl: "*", queues: [{name: batch}, {name: ann}]},
  {name: closed, submitacl: "bob,cy ops,qa"}]}]`

func TestAdmit(t *testing.T) {
	type app = queuefile.Request
	const (
		inOpen  = "parent: {name: fixed, value: root.open}"
		toBatch = "{name: fixed, value: open.batch}"
	)
	admin := []string{"admins"}
	for _, c := range []struct {
		rules string
		app   app
		want  string // a path, or part of the error
	}{
		{"", app{User: "bob", Queue: "Closed"}, "root.closed"},
		{"", app{Queue: "root.open.batch"}, "root.open.batch"},
		{"", app{User: "ann", Queue: "closed"}, `no ACL lets user "ann" submit to "root.closed"`},
		{"", app{Queue: "open"}, "not a leaf"},
		{"", app{Queue: "root.open.new"}, "no such queue"},
		{"", app{User: "guest", Queue: "missing"}, "root.default"},
		{"", app{User: "guest", Queue: "bad name"}, "invalid queue name"},
		{"{name: provided, create: true}", app{Queue: "root.open.a.b"}, "root.open.a.b"},
		{"{name: provided, create: true}", app{UserGroups: admin, Queue: "a.b"}, "root.a_dot_b"},
		{"{name: provided, create: true}", app{Queue: "root.open.batch.x"}, "no such queue"},
		{"{name: provided, " + inOpen + "}", app{User: "cy", Queue: "root.closed"}, "root.closed"},
		{"{name: User, " + inOpen + "}", app{User: "Ann"}, "root.open.ann"},
		{"{name: user, " + inOpen + "}, " + toBatch, app{User: "bob"}, "root.open.batch"},
		{"{name: user, create: true, " + inOpen + "}", app{User: "root.closed"}, "root.open.root_dot_closed"},
		{"{name: fixed, value: a.b, create: true, " + inOpen + "}", app{}, "root.open.a.b"},
		{"{name: tag, value: NS, create: true, " + inOpen + "}", app{Tags: map[string]string{"Ns": "Web"}}, "root.open.web"},
		{"{name: tag, value: ns, create: true}, " + toBatch, app{}, "root.open.batch"},
		{"{name: user, create: true, parent: {name: provided, create: true}}", app{User: "u", UserGroups: admin, Queue: "p"}, "root.p.u"},
		{"{name: user, create: true, parent: {name: provided}}, " + toBatch, app{User: "u", UserGroups: admin, Queue: "p"}, "root.open.batch"},
		{"{name: user, create: true, parent: {name: provided}}, " + toBatch, app{User: "bob", Queue: "closed"}, `"root.closed" is a leaf`},
	} {
		leaf, err := read(t, partition(tenants+", placementrules: ["+c.rules+"]")).Partitions[0].Admission.Admit(c.app)
		if strings.HasPrefix(c.want, "root.") {
			require.NoError(t, err, c)
			assert.Equal(t, c.want, leaf.Path(), c)
		} else {
			require.ErrorIs(t, err, queuefile.ErrRejected, c)
			require.ErrorContains(t, err, c.want, c)
		}
	}
}

func TestFilters(t *testing.T) {
	for filter, passes := range map[string]bool{
		"{}":                               true,
		"{type: deny}":                     false,
		"{users: [annie]}":                 true,
		"{users: [ann]}":                   false,
		"{users: [bob], groups: [ops]}":    true,
		"{type: Deny, groups: [x, dev]}":   false,
		"{type: deny, users: [bob]}":       true,
		"{users: ['n+i']}":                 true,
		"{groups: ['^ev']}":                false,
		"{users: ['ann.*', 'not-a-list']}": false,
	} {
		text := partition(tenants + ", placementrules: [{name: fixed, value: open.batch, filter: " + filter + "}]")
		_, err := read(t, text).Partitions[0].Admission.Admit(queuefile.Request{User: "annie", UserGroups: []string{"dev", "ops"}})
		assert.Equal(t, passes, err == nil, filter)
	}
}

func TestMaySubmit(t *testing.T) {
	a := read(t, partition(tenants)).Partitions[0].Admission
	assert.True(t, a.MaySubmit("root.closed", "cy", nil))
	assert.True(t, a.MaySubmit("root.closed", "ann", []string{"x", "qa"}))
	assert.True(t, a.MaySubmit("root.closed", "ann", []string{"admins"}))
	assert.True(t, a.MaySubmit("root.open.not.made.yet", "ann", nil))
	assert.False(t, a.MaySubmit("root.closed", "ops", []string{"bob"}))
	assert.False(t, a.MaySubmit("root.closed", "", nil))
	assert.False(t, a.MaySubmit("root.opener", "ann", nil))
	assert.False(t, a.MaySubmit("elsewhere", "ann", []string{"admins"}))
}

func TestTemplatesGoOnlyWhereRulesCreate(t *testing.T) {
	tree := read(t, partition(tenants+", placementrules: [{name: user, create: true, parent: {name: fixed, value: open}}]")).Partitions[0].Tree
	_, err := tree.Leaf("root.open.new")
	require.NoError(t, err)
	_, err = tree.Leaf("root.new")
	require.ErrorIs(t, err, queue.ErrUnknown)
}

func TestCreatingRuleDoesNotHideAnAncestorsTemplate(t *testing.T) {
	p := read(t, partition(`queues: [{name: root, submitacl: "*", childtemplate: {maxapplications: 3}, queues: [{name: p, parent: true}]}],
		placementrules: [{name: user, create: true, parent: {name: fixed, value: p}}]`)).Partitions[0]
	leaf, err := p.Admission.Admit(queuefile.Request{User: "ann"})
	require.NoError(t, err)
	assert.Equal(t, 3, leaf.MaxApps())
}
