package queue

import (
	"fmt"

	"github.com/berth-scheduler/berth/internal/enum"
	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/resources"
)

const wildcard = "*"

// QuotaKind says whom a [Quota] binds.
type QuotaKind uint8

// The values of a QuotaKind.
const (
	QueueQuota QuotaKind = iota // everyone in the queue, together
	UserQuota                   // one user
	GroupQuota                  // the apps charged to one group, together
)

var quotaKindNames = [...]string{QueueQuota: "queue", UserQuota: "user", GroupQuota: "group"}

func (k QuotaKind) String() string { return enum.String(quotaKindNames[:], k) }

// MarshalText writes a name that will not change.
func (k QuotaKind) MarshalText() ([]byte, error) { return enum.Marshal(quotaKindNames[:], k) }

// UnmarshalText reads what MarshalText wrote.
func (k *QuotaKind) UnmarshalText(text []byte) error {
	return enum.Unmarshal(quotaKindNames[:], text, k, ErrInvalid)
}

// Quota is a pool that apps are charged to, with its limits. Queue, Kind and
// Name identify the pool. It is plain data.
type Quota struct {
	Queue   string          `json:"queue"` // the path
	Kind    QuotaKind       `json:"kind"`
	Name    string          `json:"name,omitzero"` // the user or the group; "*" for the pool of unnamed groups
	Max     resources.Limit `json:"max,omitzero"`
	MaxApps int             `json:"maxApps,omitzero"` // zero is unlimited
}

// String names the pool, as in `queue root.team` or `user "u1" in root.team`.
func (q Quota) String() string {
	if q.Kind == QueueQuota {
		return "queue " + q.Queue
	}
	return fmt.Sprintf("%v %s in %s", q.Kind, input.Quote(q.Name), q.Queue)
}

// Quotas returns the pools that an app of this user in q is charged to, from q
// up to the root. Every queue gives its own quota, even if unlimited, then its
// quotas for the user and for the app's group, if it has them.
//
// An app has one group: the first that a queue lists and the user belongs to,
// searching from q upwards. "*" matches any user, even one who has no groups. The
// empty user name is one anonymous user.
func (q *Queue) Quotas(user string, groups []string) []Quota {
	group, grouped := q.chargedGroup(groups)
	quotas := make([]Quota, 0, q.depth+1)
	for ; q != nil; q = q.parent {
		quotas = append(quotas, Quota{Queue: q.path, Kind: QueueQuota, Max: q.max, MaxApps: q.maxApps})
		c, ok := q.limits.users[user]
		if !ok {
			c, ok = q.limits.users[wildcard]
		}
		if ok {
			quotas = append(quotas, Quota{q.path, UserQuota, user, c.max, c.maxApps})
		}
		if c, ok := q.limits.groups[group]; ok && grouped {
			quotas = append(quotas, Quota{q.path, GroupQuota, group, c.max, c.maxApps})
		}
	}
	return quotas
}

func (q *Queue) chargedGroup(groups []string) (string, bool) {
	for ; q != nil; q = q.parent {
		best := wildcard // if listed, it is listed last
		first, found := q.limits.groups[wildcard]
		for _, group := range groups {
			if c, ok := q.limits.groups[group]; ok && (!found || c.position < first.position) {
				best, first, found = group, c, true
			}
		}
		if found {
			return best, true
		}
	}
	return "", false
}

// A limitTable is a queue's Limits, by name.
type limitTable struct {
	users, groups map[string]caps
	stated        []UserLimit
}

type caps struct {
	max      resources.Limit
	maxApps  int
	position int // among the queue's users, or its groups
}

func (t *limitTable) of(kind QuotaKind) map[string]caps {
	if kind == UserQuota {
		return t.users
	}
	return t.groups
}
