package queuefile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/yamlin"
)

// Keys of the values of YuniKorn's Helm chart.
const (
	helmDefaults    = "yunikornDefaults" // becomes the data of the ConfigMap yunikorn-defaults
	helmOlderConfig = "configuration"    // where charts before 1.2 had the queues
	helmSubchart    = "yunikorn"         // holds the values where another chart includes this one
	policyGroupKey  = "service.policyGroup"
)

// builtInQueues is what YuniKorn runs with when it is given no queues.
const builtInQueues = `
partitions:
  - placementrules: [{name: tag, value: namespace, create: true}]
    queues: [{name: root, submitacl: "*"}]`

// helmValues returns the values of YuniKorn's chart, if the object is or holds them.
func helmValues(object yamlin.Fields) (yamlin.Fields, bool) {
	if object.Get("partitions").Present() {
		return object, false
	}
	if subchart := object.Get(helmSubchart); subchart.IsMapping() {
		object = subchart.AnyFields()
	}
	for _, entry := range object.Entries() {
		if entry.Key() != helmDefaults && strings.EqualFold(entry.Key(), helmDefaults) {
			entry.Failf("Helm would not read this key; it is spelt %s", helmDefaults)
		}
	}
	return object, slices.ContainsFunc([]string{helmDefaults, helmOlderConfig, "embedAdmissionController"},
		func(key string) bool { return object.Get(key).Present() })
}

// helmConfig returns the queues that the chart would install with these values.
func helmConfig(fr *fileReader, values yamlin.Fields) yamlin.Value {
	defaults := values.Get(helmDefaults).AnyFields()
	key := cmp.Or(defaults.Get(policyGroupKey).Text(), "queues") + ".yaml"
	config, older := defaults.Get(key), values.Get(helmOlderConfig)
	switch {
	case older.IsNull():
	case config.IsNull() && key == configKey:
		config = older
	default:
		fr.Ignore(older, "%q in %s is read instead", key, helmDefaults)
	}
	for _, entry := range defaults.Entries() {
		if entry.Key() != key && entry.Key() != policyGroupKey {
			fr.Ignore(entry, "only %.80q is read", key)
		}
	}
	ignoreInstallation(fr, values)

	switch {
	case config.IsMapping():
		return config
	case !config.IsNull():
		return config.Embedded()
	}
	// The built-in queues are open to all, so they must not stand in for misplaced ones.
	refuseStrayQueues(values.Value, key)
	fr.Warn(defaults.Value, "has no %.80q, so YuniKorn's default applies: a queue for each namespace, with no limits", key)
	builtIn, _ := yamlin.Read(values.File(), strings.NewReader(builtInQueues), yamlin.QueueFileBounds) // it is valid
	return builtIn
}

// ignoreInstallation warns once of the images, tolerations and the like, of which a chart has dozens.
func ignoreInstallation(fr *fileReader, values yamlin.Fields) {
	others := slices.DeleteFunc(values.Entries(), func(entry yamlin.Value) bool {
		return entry.Key() == helmDefaults || entry.Key() == helmOlderConfig
	})
	if len(others) > 0 {
		fr.Ignore(others[0], "of a chart's values only the queues are read (values like it: %d)", len(others))
	}
}

// refuseStrayQueues refuses a key, at any depth, that seems meant to hold the queues.
func refuseStrayQueues(mapping yamlin.Value, want string) {
	for _, entry := range mapping.Entries() {
		_, near := yamlin.Suggest(entry.Key(), []string{configKey, "queues", "partitions"})
		switch {
		case near || strings.HasSuffix(entry.Key(), ".yaml"):
			entry.Failf("YuniKorn's default queues would apply in its place; write the queues under %.80q in %s", want, helmDefaults)
		case entry.IsMapping():
			refuseStrayQueues(entry, want)
		}
	}
}
