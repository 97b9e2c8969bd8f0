// Package filekind tells what a file looks like from its text, so that a reader
// can be chosen for it, or a refusal can say more than that a key is unknown.
package filekind

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
)

// A Kind is a kind of file, as a message names it. The zero Kind is unknown.
type Kind string

// The kinds that some reader tells apart.
const (
	Scenario     Kind = "a scenario of the simulator"
	Queues       Kind = "YuniKorn's queues"
	YARNCapacity Kind = "YARN's capacity-scheduler.xml"
	Sacct        Kind = "the output of Slurm's sacct"
	Trace        Kind = "a trace in the Standard Workload Format"
	Manifests    Kind = "Kubernetes manifests"
	Table        Kind = "a table in CSV"
)

// HeadBytes is how much of a file's start is looked at.
const HeadBytes = 64 << 10

type sign struct {
	kind    Kind
	pattern *regexp.Regexp
}

// signs are in order, the more particular first. Most programs never need them.
var signs = sync.OnceValue(func() []sign {
	is := func(kind Kind, pattern string) sign { return sign{kind, regexp.MustCompile(pattern)} }
	const apiGroup = `apiVersion"?:\s*["']?[\w.]*`
	const scenarioKey = `(settings|nodes|apps|events)"?\s*:`
	return []sign{
		is("a zip archive or a spreadsheet", `\APK\x03\x04`),
		is("a web page", `(?i)\A\s*<(!doctype html|html)`),
		is(YARNCapacity, `(<name>\s*|name=")yarn\.scheduler\.capacity\.`),
		is("YARN's fair-scheduler.xml", `<allocations[\s>]`),
		is("a Hadoop configuration with no keys of YARN's capacity scheduler", `<configuration[\s>]`),
		is("YARN's capacity scheduler keys, but not as XML", `(?m)^\s*"?yarn\.scheduler\.capacity\.|"yarn\.scheduler\.capacity\.`),
		is("Kueue's manifests", apiGroup+`kueue\.x-k8s\.io/`),
		is("Volcano's manifests", apiGroup+`volcano\.sh/`),
		is(Queues, `partitions"?:|yunikornDefaults`),
		is(Manifests, `(?m)^\s*"?apiVersion"?:`),
		is(Scenario, `(?m)^`+scenarioKey+`|\A\s*\{\s*"?`+scenarioKey),
		is("Slurm's JSON or YAML", `openapi/|data_parser`),
		is("Slurm's slurm.conf", `(?mi)^(NodeName|PartitionName|ClusterName|SlurmctldHost)=`),
		is("a dump of Slurm's sacctmgr", `(?m)^(Cluster|Parent) - '?\w`),
		is(Sacct, `(?mi)^[^#\n]*\b(JobID(Raw)?|AllocTRES|Timelimit)\b|\|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\|`),
		is("an accounting log of PBS or Torque", `(?m)^\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;[A-Z];`),
		is("an accounting log of LSF", `(?m)^"JOB_FINISH" `),
		is(Trace, `(?m)^;\s*Max(Procs|Nodes|Jobs):|^[ \t]*(-?[\d.]+[ \t]+){17}-?[\d.]+\s*$`),
		is("a list of nodes or pods for simulate pack", `(?i)\A[^\n#]*\bcpu_milli\b`),
		is(Table, `\A"?\w[\w ]*"?(,"?\w[\w ]*"?){2,}\r?\n`),
		is("XML", `\A\s*<[?!\w]`),
	}
})

// Of returns the kind of a text in UTF-8. The expected kinds have the benefit of the doubt.
func Of(text []byte, expected ...Kind) Kind {
	head := text[:min(len(text), HeadBytes)]
	for _, wanted := range []bool{true, false} {
		for _, s := range signs() {
			if slices.Contains(expected, s.kind) == wanted && s.pattern.Match(head) {
				return s.kind
			}
		}
	}
	return ""
}

// QueueKinds says which files hold queues that Berth reads.
const QueueKinds = "Berth reads queues from YuniKorn's queues.yaml, bare or in its ConfigMap or Helm values, and from YARN's capacity-scheduler.xml"

// Foreign returns an error that says what a text looks like and what is read
// instead, or nil if it looks like nothing known or like an expected kind.
func Foreign(text []byte, whatIsRead string, expected ...Kind) error {
	kind := Of(text, expected...)
	if kind == "" || slices.Contains(expected, kind) {
		return nil
	}
	return kind.Mismatch(whatIsRead)
}

// Mismatch returns the error for a file of this kind, where another is read.
func (k Kind) Mismatch(whatIsRead string) error {
	return fmt.Errorf("this looks like %s; %s", k, whatIsRead)
}
