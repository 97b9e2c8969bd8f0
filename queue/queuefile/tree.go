package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/internal/yamlin"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

const rootName = "root"

// A fileReader has what all the parts of one file share.
type fileReader struct {
	speller      yamlin.Speller
	warnings     []Warning
	patternBytes int // in all filters so far
}

func (fr *fileReader) warn(at yamlin.Value, format string, args ...any) {
	fr.warnings = append(fr.warnings, Warning{at.File(), at.Line(), at.Key(), fmt.Sprintf(format, args...)})
}

// ignore warns that a key, if it is there, has no effect.
func (fr *fileReader) ignore(at yamlin.Value, format string, args ...any) {
	if at.Present() {
		fr.warn(at, "has no effect: "+format, args...)
	}
}

func (fr *fileReader) sortedWarnings() []Warning {
	slices.SortStableFunc(fr.warnings, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
	return fr.warnings
}

// A treeReader reads the queues of one partition or one list.
type treeReader struct {
	*fileReader
	standalone   bool // the list is in a Document, which has no admission
	noPreemption bool

	count      int
	written    map[string]yamlin.Value // each queue's mapping, by path
	rootLimits yamlin.Value            // the partition's limits, if the root took them
	list       yamlin.Value
	acls       map[string][]acl // by path
	templates  []string         // the paths of the queues that have one
}

func newTreeReader(fr *fileReader, list yamlin.Value) *treeReader {
	return &treeReader{fileReader: fr, list: list, written: map[string]yamlin.Value{}, acls: map[string][]acl{}}
}

// root reads a list that holds either the root alone or the root's children.
func (r *treeReader) root(list yamlin.Value) queue.Config {
	items := list.List()
	for _, item := range items {
		switch name := item.AnyFields().Get("name"); {
		case r.standalone || !strings.EqualFold(name.Text(), rootName):
		case len(items) == 1:
			return r.queue(item, "")
		default: // it would become root.root, whose limits and protection do not reach the others
			name.Failf("the root has siblings; indent them into its queues")
		}
	}
	return queue.Config{Name: rootName, Children: r.children(list, rootName)}
}

func (r *treeReader) children(list yamlin.Value, parent string) []queue.Config {
	var children []queue.Config
	for _, item := range list.List() {
		if r.count++; r.count >= queue.MaxQueues {
			item.Failf("%w: more than %d queues", yamlin.ErrTooLarge, queue.MaxQueues)
		}
		if item.Err() != nil {
			break
		}
		children = append(children, r.queue(item, parent+"."))
	}
	return children
}

func (r *treeReader) queue(v yamlin.Value, prefix string) queue.Config {
	f := v.Fields("name", "parent", "queues", "resources", "maxapplications", "properties",
		"submitacl", "adminacl", "childtemplate", "limits")
	name := strings.ToLower(f.Require("name").Text())
	if err := checkName(name); err != nil {
		f.Get("name").Fail(err)
	}
	path := prefix + name
	r.written[path] = v

	c := r.settings(f, path == rootName)
	c.Name, c.Parent, c.Limits = name, f.Get("parent").Bool(), r.limits(f.Get("limits"))
	r.access(path, f.Get("submitacl"))
	r.access(path, f.Get("adminacl"))
	c.Children = r.children(f.Get("queues"), path)

	isParent := c.Parent || len(c.Children) > 0 || path == rootName
	if isParent && !c.Parent && !f.Get("parent").IsNull() {
		r.ignore(f.Get("parent"), "the root, and any queue with children, is a parent")
	}
	if template := f.Get("childtemplate"); !template.IsNull() {
		settings := r.settings(template.Fields("maxapplications", "properties", "resources"), false)
		if isParent {
			c.Template = &settings
			r.templates = append(r.templates, path)
		} else {
			r.ignore(template, "the queue is a leaf; add parent: true")
		}
	}
	return c
}

// settings reads the keys that queues and templates share.
func (r *treeReader) settings(f yamlin.Fields, isRoot bool) queue.Config {
	amounts := f.Get("resources").Fields("guaranteed", "max")
	c := queue.Config{
		Guarantee: r.guarantee(amounts.Get("guaranteed")),
		Max:       r.amounts(amounts.Get("max")),
		MaxApps:   f.Get("maxapplications").IntIn(0, math.MaxInt),
	}
	for _, p := range f.Get("properties").Entries() {
		r.property(&c, p, isRoot)
	}
	return c
}

func allZero(l resources.Limit) bool { return !l.IsZero() && l.Vector().IsZero() }

func (r *treeReader) guarantee(v yamlin.Value) resources.Limit {
	l := r.amounts(v)
	if allZero(l) {
		r.ignore(v, "a guarantee of only zeros counts as unset")
		return resources.Limit{}
	}
	return l
}

func (r *treeReader) limits(list yamlin.Value) []queue.UserLimit {
	var limits []queue.UserLimit
	for _, item := range list.List() {
		f := item.Fields("limit", "users", "groups", "maxresources", "maxapplications")
		f.Get("limit").Text() // a description, for the file's readers
		l := queue.UserLimit{
			Users:   restricted(f.Get("users")),
			Groups:  restricted(f.Get("groups")),
			Max:     r.amounts(f.Get("maxresources")),
			MaxApps: f.Get("maxapplications").IntIn(0, math.MaxInt),
		}
		if allZero(l.Max) {
			f.Get("maxresources").Failf("at least one amount must be positive")
		}
		limits = append(limits, l)
	}
	return limits
}

func (r *treeReader) access(path string, v yamlin.Value) {
	if r.standalone {
		r.ignore(v, "everyone may submit to every queue")
		return
	}
	if v.IsNull() {
		return
	}
	a, err := parseACL(v.Text())
	if err != nil {
		v.Failf("%w", err)
	}
	if a.strayWildcard {
		r.warn(v, `the "*" has no effect: it means everyone only if it is the whole list`)
	}
	r.acls[path] = append(r.acls[path], a)
}

// build checks the tree, and reports its faults at the lines that caused them.
func (r *treeReader) build(root queue.Config) *queue.Tree {
	if r.list.Err() != nil {
		return nil
	}
	tree, err := queue.New(root)
	if e, ok := errors.AsType[*queue.Error](err); ok {
		r.locate(e.Queue, e.Field).Fail(err)
		return nil
	}
	for _, text := range tree.Warnings() {
		path, _, _ := strings.Cut(text, ": ")
		r.warn(r.locate(path, "Preemption"), "%s", text)
	}
	return tree
}

// keysOfField says where a field of queue.Config is written.
var keysOfField = map[string][]string{
	"Name":       {"name"},
	"Guarantee":  {"resources", "guaranteed"},
	"Max":        {"resources", "max"},
	"MaxApps":    {"maxapplications"},
	"Preemption": {"properties", "preemption.policy"},
	"Template":   {"childtemplate"},
	"Limits":     {"limits"},
}

// locate returns the value closest to a field of a queue.
func (r *treeReader) locate(path, field string) yamlin.Value {
	at, ok := r.written[path]
	if !ok {
		at = r.list
	}
	for part := range strings.SplitSeq(field, ".") {
		name, index, indexed := strings.Cut(strings.TrimSuffix(part, "]"), "[")
		for _, key := range keysOfField[name] {
			if at.IsMapping() && at.AnyFields().Get(key).Present() {
				at = at.AnyFields().Get(key)
			}
		}
		if indexed {
			if path == rootName && r.rootLimits.Present() {
				at = r.rootLimits
			}
			i, _ := strconv.Atoi(index)
			at = at.Item(i)
		}
	}
	return at
}
