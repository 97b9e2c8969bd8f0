package queuefile

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/queueyaml"
	"github.com/berth-scheduler/berth/internal/yamlin"
)

// Most keys are checked against a closed list. This file is for the places outside
// the queues where any word is valid, so that a slip would quietly admit someone.

// checkDenied checks the names that a filter denies, among which "*" is not special.
func checkDenied(list yamlin.Value) {
	if slices.Contains(queueyaml.Restricted(list), queueyaml.Wildcard) {
		list.Failf(`"*" would be a name here; to deny everyone, list nobody`)
	}
}

// refuseStrayConfig refuses a key that is near queues.yaml, in an object or in
// one of its mappings, unless it is in use.
func refuseStrayConfig(object, inUse yamlin.Value) {
	entries := object.Entries()
	for _, section := range slices.Clone(entries) {
		if section.IsMapping() {
			entries = append(entries, section.Entries()...)
		}
	}
	for _, entry := range entries {
		if _, near := yamlin.Suggest(entry.Key(), []string{configKey}); near && entry != inUse {
			entry.Failf("%s would apply in its place; write it as %q in the data of a ConfigMap", defaultsMap, configKey)
		}
	}
}
