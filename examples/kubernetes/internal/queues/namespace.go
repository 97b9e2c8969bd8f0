package queues

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// YuniKorn's annotations on namespaces.
const (
	quotaKey      = "yunikorn.apache.org/namespace.quota"
	guaranteedKey = "yunikorn.apache.org/namespace.guaranteed"
	maxAppsKey    = "yunikorn.apache.org/namespace.maxApps"
	oldMaxPrefix  = "yunikorn.apache.org/namespace.max."
	parentKey     = "yunikorn.apache.org/parentqueue"
)

// Limits are what a namespace says about the on-demand queue of its apps.
type Limits struct {
	Max, Guarantee resources.Limit
	MaxApps        int
}

// Equal reports whether both say the same.
func (l Limits) Equal(other Limits) bool {
	return l.Max.Equal(other.Max) && l.Guarantee.Equal(other.Guarantee) && l.MaxApps == other.MaxApps
}

// LimitsOf reads a namespace's annotations. It leaves out those that are malformed, and names them in the error.
func LimitsOf(namespace *v1.Namespace) (l Limits, err error) {
	read := func(key string, parse func(text string) error) {
		if text, ok := namespace.Annotations[key]; ok {
			if bad := parse(text); bad != nil {
				err = errors.Join(err, fmt.Errorf("annotation %s of namespace %q: %w", key, namespace.Name, bad))
			}
		}
	}
	for _, name := range []string{"cpu", "memory"} {
		read(oldMaxPrefix+name, func(text string) error {
			bound, err := resources.LimitFromMap(map[string]string{name: text})
			l.Max = l.Max.Min(bound)
			return err
		})
	}
	read(quotaKey, func(text string) error { return json.Unmarshal([]byte(text), &l.Max) })
	read(guaranteedKey, func(text string) error { return json.Unmarshal([]byte(text), &l.Guarantee) })
	read(maxAppsKey, func(text string) error {
		count, err := strconv.ParseUint(text, 10, 31)
		if err == nil {
			l.MaxApps = int(count)
		}
		return err
	})
	return l, err
}

// over returns a leaf that has the limits, and otherwise the template's settings.
func (l Limits) over(leaf queue.Config, name string) queue.Config {
	leaf.Name, leaf.MaxApps = name, cmp.Or(l.MaxApps, leaf.MaxApps)
	if !l.Max.IsZero() {
		leaf.Max = l.Max
	}
	if !l.Guarantee.IsZero() {
		leaf.Guarantee = l.Guarantee
	}
	return leaf
}

func sortedKeys(limits map[string]Limits) []string { return slices.Sorted(maps.Keys(limits)) }
