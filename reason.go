package berth

import (
	"fmt"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/internal/enum"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// An Explanation says why an app waits. It has no reasons if the app does not.
type Explanation struct {
	App     string   `json:"app"`
	Reasons []Reason `json:"reasons,omitempty"`
}

// A ReasonKind says what a [Reason] is, and which of its fields are set. More may be added.
type ReasonKind uint8

// What keeps work from starting.
const (
	// OverLimit: Quota would be passed by Amount.
	OverLimit ReasonKind = iota + 1
	// TooManyApps: Quota has all the running apps that it may.
	TooManyApps
	// NoNodes: the cluster has none.
	NoNodes
	// NodesUnfit: Count nodes do not fit Shape, for Cause. Name is the resource or the constraint.
	NodesUnfit
	// Fragmented: the nodes have room for Shape between them, but no one node or device has.
	Fragmented
	// HeldForOthers: Count nodes would fit Shape, or else Quota would admit it, but for the holds
	// of the app Name. If Expected is set, that app has all of its room after Wait.
	HeldForOthers
	// GroupShort: the group Name needs Count more places, and for lack of room for Shape can have at most Available.
	GroupShort
	// NoDomain: no one domain of the label Name holds the gang, or if Count is set, a group with so many places like Shape.
	NoDomain
	// NotTogether: each of the gang's groups has room, but no way was found to fit them all at once.
	// Name is a rule or a constraint that its places must also meet, if they have any.
	NotTogether
	// NotReady: the gang has all its placeholders, but some are on room that is still in use.
	NotReady
	// GangLeaving: the gang was evicted, and gathers again when its members have left.
	GangLeaving
	// GangFailed: the gang was hard, and has timed out.
	GangFailed
	// BackingOff: a start was refused, and the next try is after Wait.
	BackingOff
	// AwaitingLocality: the task holds out for nearer nodes for Wait.
	AwaitingLocality
	// NotOffered: a node fits, but no pass or proposer has offered it yet, or the work's set does not.
	NotOffered
	// NeverFits: the work would not fit these nodes even if nothing ran, or is larger than one of its limits. Waiting will not help.
	NeverFits
	// NotLent: the work lacks Amount, beneath Quota's queue, that another queue keeps idle because it does not lend it.
	NotLent
	// BehindEarlierApp: its leaf is strict, and the app Name comes first.
	BehindEarlierApp
	// AwaitingDomain: the gang holds out for one domain of the label Name for Wait.
	AwaitingDomain
	// Paused: the app is paused, or has been stopped.
	Paused
	// TooEarly: the work's NotBefore comes after Wait.
	TooEarly
)

// What is being done about it.
const (
	// AwaitingVictims: room is held for the app while victims leave.
	AwaitingVictims ReasonKind = iota + 64
	// Reserved: room is held for the app. If Expected is set, it starts after Wait.
	Reserved
	// PreemptionDelayed: the app may evict after Wait.
	PreemptionDelayed
	// NoGround: the app never preempts, or no guarantee covers what it asks for.
	NoGround
	// AboveGuarantee: the app would take Quota's queue above its guarantee by Amount.
	AboveGuarantee
	// VictimsProtected: Quota's queue borrows, but is protected.
	VictimsProtected
	// NoVictims: evicting all who may be evicted would not make room. Name is "fairshare" if it may evict on that ground.
	// If Quota is set, that queue's claims by priority or fair share spare all above the priority Count.
	NoVictims
)

var reasonKindNames = [...]string{
	OverLimit: "over limit", TooManyApps: "too many apps", NoNodes: "no nodes", NodesUnfit: "nodes unfit",
	Fragmented: "fragmented", HeldForOthers: "held for others", GroupShort: "group short", NoDomain: "no domain",
	NotTogether: "not together", NotReady: "not ready", GangLeaving: "gang leaving", GangFailed: "gang failed",
	BackingOff: "backing off", AwaitingLocality: "awaiting locality", NotOffered: "not offered", NeverFits: "never fits",
	NotLent: "not lent", BehindEarlierApp: "behind earlier app", AwaitingDomain: "awaiting domain", AwaitingVictims: "awaiting victims",
	Reserved: "reserved", PreemptionDelayed: "preemption delayed", NoGround: "no ground", AboveGuarantee: "above guarantee",
	VictimsProtected: "victims protected", NoVictims: "no victims", Paused: "paused", TooEarly: "too early",
}

func (k ReasonKind) String() string { return enum.String(reasonKindNames[:], k) }

// MarshalText writes a name that will not change.
func (k ReasonKind) MarshalText() ([]byte, error) { return enum.Marshal(reasonKindNames[:], k) }

// UnmarshalText reads what MarshalText wrote.
func (k *ReasonKind) UnmarshalText(text []byte) error {
	return enum.Unmarshal(reasonKindNames[:], text, k, ErrUnknown)
}

// A Reason is one part of an [Explanation].
type Reason struct {
	Kind ReasonKind `json:"kind"`
	// Shape is that of the work which the reason is about, if it is about one.
	Shape     *placement.Shape `json:"shape,omitzero"`
	Quota     queue.Quota      `json:"quota,omitzero"`
	Amount    resources.Amount `json:"amount,omitzero"`
	Cause     placement.Cause  `json:"cause,omitzero"`
	Name      string           `json:"name,omitzero"`
	Count     int              `json:"count,omitzero"`
	Available int              `json:"available,omitzero"`
	Wait      time.Duration    `json:"wait,omitzero"`
	Expected  bool             `json:"expected,omitzero"`
}

// NodesWouldHelp reports whether the app waits for room that more nodes could give.
func (e Explanation) NodesWouldHelp() bool {
	helps := false
	for _, r := range e.Reasons {
		switch r.Kind {
		case OverLimit, TooManyApps, AwaitingVictims, BehindEarlierApp:
			return false
		case NoNodes, NodesUnfit, HeldForOthers, GroupShort, NoDomain, AwaitingDomain, NotTogether:
			helps = true
		case NotLent:
			helps = helps || r.Quota.Max.IsZero() // it is the cluster that is short
		}
	}
	return helps
}

// String gives the reasons as one sentence, with users' names quoted. The wording may change.
func (e Explanation) String() string {
	if len(e.Reasons) == 0 {
		return "nothing waits"
	}
	var b strings.Builder
	for i, r := range e.Reasons {
		switch {
		case i > 0 && r.Kind == NodesUnfit && e.Reasons[i-1].Kind == NodesUnfit && r.Shape == e.Reasons[i-1].Shape:
			b.WriteString(", " + r.unfit())
		case i > 0:
			b.WriteString("; " + r.String())
		default:
			b.WriteString(r.String())
		}
	}
	return b.String()
}

// String gives the reason as a clause. The wording may change.
func (r Reason) String() string {
	switch r.Kind {
	case OverLimit:
		return fmt.Sprintf("%v would be over its limit by %v", r.Quota, r.Amount)
	case TooManyApps:
		return fmt.Sprintf("%v already runs its %s", r.Quota, plural(r.Quota.MaxApps, "app", "apps"))
	case NoNodes:
		return "the cluster has no nodes"
	case NodesUnfit:
		return fmt.Sprintf("for {%v}, %s", r.Shape, r.unfit())
	case Fragmented:
		return "there is enough in total, but not on any one node or device"
	case HeldForOthers:
		return r.held()
	case GroupShort:
		return fmt.Sprintf("group %q needs %s and there is room for %d", r.Name, plural(r.Count, "place", "places"), r.Available)
	case NoDomain:
		if r.Count > 0 {
			return fmt.Sprintf("no single %q has room for a group's %s of {%v}", r.Name, plural(r.Count, "place", "places"), r.Shape)
		}
		return fmt.Sprintf("no single %q has room for the whole gang", r.Name)
	case AwaitingDomain:
		return fmt.Sprintf("it holds out for a single %q for another %v", r.Name, rounded(r.Wait))
	case NotTogether:
		if r.Name != "" {
			return fmt.Sprintf("the gang's members do not fit all at once and meet %q", r.Name)
		}
		return "the gang's members do not fit all at once"
	case NotReady:
		return "some of the gang's placeholders wait for runs to end"
	case GangLeaving:
		return "the gang was evicted and its members are still leaving"
	case GangFailed:
		return "the gang has timed out"
	case BackingOff:
		return fmt.Sprintf("a start was refused, and the next try is in %v", rounded(r.Wait))
	case AwaitingLocality:
		return fmt.Sprintf("it holds out for nearer nodes for another %v", rounded(r.Wait))
	case NotOffered:
		return "a node has room, but is outside its set or has not been offered"
	case NeverFits:
		return "it could not start even if nothing else ran"
	case NotLent:
		return fmt.Sprintf("it lacks %v that another queue beneath %v does not lend", r.Amount, r.Quota.Queue)
	case Paused:
		return "it is paused"
	case TooEarly:
		return fmt.Sprintf("it may not start for another %v", rounded(r.Wait))
	case BehindEarlierApp:
		return fmt.Sprintf("nothing in its queue may pass %q", r.Name)
	default:
		return r.remedy()
	}
}

func (r Reason) remedy() string {
	switch r.Kind {
	case AwaitingVictims:
		return "room is held for it while victims leave"
	case Reserved:
		if r.Expected {
			return fmt.Sprintf("room is reserved for it, and it should start in %v", rounded(r.Wait))
		}
		return "room is reserved for it as runs end"
	case PreemptionDelayed:
		return fmt.Sprintf("it may preempt in %v", rounded(r.Wait))
	case NoGround:
		return "it has no ground to preempt"
	case AboveGuarantee:
		return fmt.Sprintf("it cannot preempt, since %v would be above its guarantee by %v", r.Quota, r.Amount)
	case VictimsProtected:
		return fmt.Sprintf("preemption cannot help, since %v is protected", r.Quota)
	case NoVictims:
		return r.noVictims()
	default:
		return r.Kind.String()
	}
}

func (r Reason) noVictims() string {
	text := "no eviction that is allowed would make room"
	if r.Name == string(placement.FairShare) {
		text += ", even by fair share"
	}
	if r.Quota.Queue != "" {
		text += fmt.Sprintf(" (%v has the maxvictimpriority %d)", r.Quota, r.Count)
	}
	return text
}

func (r Reason) held() string {
	where := "on " + plural(r.Count, "node", "nodes")
	if r.Quota.Queue != "" {
		where = fmt.Sprintf("under the limit of %v", r.Quota)
	}
	text := fmt.Sprintf("room for {%v} %s is held for %q", r.Shape, where, r.Name)
	if r.Expected {
		text += fmt.Sprintf(", which should have all of it in %v", rounded(r.Wait))
	}
	return text
}

func (r Reason) unfit() string {
	switch r.Cause {
	case placement.NoRoom:
		return plural(r.Count, "node lacks ", "nodes lack ") + r.Name
	case placement.NoDevice:
		return plural(r.Count, "node has", "nodes have") + " no suitable " + r.Name + " device"
	case placement.SelectorMismatch:
		return plural(r.Count, "node does", "nodes do") + " not match the selector"
	case placement.WrongPartition:
		return plural(r.Count, "node is", "nodes are") + " in another partition"
	case placement.NodeCordoned:
		return plural(r.Count, "node is", "nodes are") + " cordoned"
	case placement.NodeClosed:
		return plural(r.Count, "node has", "nodes have") + " a window that the run would overlap"
	case placement.WrongDomain:
		return plural(r.Count, "node is", "nodes are") + " outside the gang's domain"
	default:
		return fmt.Sprintf("%s the constraint %q", plural(r.Count, "node fails", "nodes fail"), r.Name)
	}
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func rounded(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}
