package queues

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/resources"
)

// YuniKorn's annotations on namespaces.
const (
	namespacePrefix = "yunikorn.apache.org/namespace."
	quotaKey        = namespacePrefix + "quota"
	guaranteedKey   = namespacePrefix + "guaranteed"
	maxAppsKey      = namespacePrefix + "maxApps"
	oldMaxPrefix    = namespacePrefix + "max."
	parentKey       = "yunikorn.apache.org/parentqueue"
)

// ErrUnreadableLimit says that a namespace was meant to have a limit, which is not known.
var ErrUnreadableLimit = errors.New("a limit cannot be read")

// Limits are what a namespace says about the on-demand queue of its apps.
type Limits struct {
	Max, Guarantee resources.Limit
	MaxApps        int
}

// Equal reports whether both say the same.
func (l Limits) Equal(other Limits) bool {
	return l.Max.Equal(other.Max) && l.Guarantee.Equal(other.Guarantee) && l.MaxApps == other.MaxApps
}

// LimitsOf reads a namespace's annotations. It leaves out those that are malformed, and names them in
// the error. That wraps [ErrUnreadableLimit] unless only the guarantee is lost.
func LimitsOf(namespace *v1.Namespace) (l Limits, faults error) {
	var oldMax resources.Limit
	for _, key := range slices.Sorted(maps.Keys(namespace.Annotations)) {
		if !strings.HasPrefix(strings.ToLower(key), namespacePrefix) {
			continue
		}
		var err error
		switch text := strings.TrimSpace(namespace.Annotations[key]); key {
		case quotaKey:
			l.Max, err = parseLimit(text)
		case guaranteedKey:
			l.Guarantee, err = parseLimit(text)
		case maxAppsKey:
			l.MaxApps, err = parseCount(text)
		case oldMaxPrefix + "cpu", oldMaxPrefix + "memory":
			var bound resources.Limit
			bound, err = parseBound(strings.TrimPrefix(key, oldMaxPrefix), text)
			oldMax = oldMax.Min(bound)
		case namespacePrefix + "enableYuniKorn", namespacePrefix + "generateAppId": // for YuniKorn's webhook
		default:
			err = errors.New("there is no such key; want quota, guaranteed, maxApps, max.cpu or max.memory")
		}
		if err == nil {
			continue
		}
		err = fmt.Errorf("annotation %s of namespace %q: %w", key, namespace.Name, err)
		if key != guaranteedKey {
			err = fmt.Errorf("%w: %w", ErrUnreadableLimit, err)
		}
		faults = errors.Join(faults, err)
	}
	if l.Max.IsZero() {
		l.Max = oldMax
	}
	return l, faults
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a count", text)
	}
	return int(count), nil
}

// parseLimit reads a JSON object of quantities.
func parseLimit(text string) (limit resources.Limit, _ error) {
	var quantities map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &quantities); err != nil {
		return limit, err
	}
	var amounts []resources.Amount
	for _, name := range slices.Sorted(maps.Keys(quantities)) {
		bound, err := parseBound(name, strings.Trim(string(quantities[name]), `"`))
		if err != nil {
			return limit, err
		}
		amounts = append(amounts, bound.At(0))
	}
	return resources.NewLimit(amounts...)
}

// parseBound reads one quantity as Kubernetes does, rounding up.
func parseBound(name, text string) (bound resources.Limit, _ error) {
	if name == "vcore" {
		name = string(v1.ResourceCPU)
	}
	if !podinfo.Requestable(name) {
		return bound, unknownResource(name)
	}
	quantity, err := podinfo.ParseQuantity(text)
	if err != nil {
		return bound, fmt.Errorf("%.40q is not a quantity of %.80s", text, name)
	}
	amount, err := podinfo.Amount(v1.ResourceName(name), quantity)
	if err != nil {
		return bound, err
	}
	return resources.NewLimit(amount)
}
