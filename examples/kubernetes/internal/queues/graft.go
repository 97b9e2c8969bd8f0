package queues

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// With returns the tree with limits on some of its on-demand leaves, by path. A limit is cut to
// those above it, and a guarantee to what is left, in the order of the paths. Cuts describes that, by path.
func (p *Policy) With(limits map[string]Limits) (_ *queue.Tree, cuts map[string]string, _ error) {
	g := grafting{tree: p.Tree, root: p.Tree.Config(), promised: map[string]resources.Vector{}}
	cuts = map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(limits)) {
		if leaf, err := p.Tree.Leaf(path); err != nil || !leaf.OnDemand() {
			continue
		}
		if cut := describeCut(limits[path], g.add(path, limits[path])); cut != "" {
			cuts[path] = "queue " + path + " has " + cut + ", so as to fit the limits and guarantees of the tree"
		}
	}
	tree, err := queue.New(g.root)
	return tree, cuts, err
}

// A grafting configures on-demand leaves one by one, so that the tree stays valid.
type grafting struct {
	tree *queue.Tree
	root queue.Config
	// promised is the sum of the guarantees of a parent's children so far, by path.
	promised map[string]resources.Vector
}

// An ancestor is a queue between the root and a leaf.
type ancestor struct {
	path string
	// stated is its own guarantee, and ceiling the lowest limit on its path.
	stated, ceiling resources.Limit
}

// add configures a leaf with the limits, and otherwise with its template's settings.
func (g *grafting) add(path string, l Limits) queue.Config {
	var (
		ancestors []ancestor
		ceiling   resources.Limit
	)
	names := strings.Split(path, ".")
	config, template, maxApps := &g.root, g.root.Template, g.root.MaxApps
	for depth := 1; depth < len(names)-1; depth++ {
		config = child(config, names[depth])
		template, ceiling, maxApps = cmp.Or(config.Template, template), ceiling.Min(config.Max), fewer(maxApps, config.MaxApps)
		ancestors = append(ancestors, ancestor{strings.Join(names[:depth+1], "."), config.Guarantee, ceiling})
	}
	leaf := *template
	leaf.Name = names[len(names)-1]
	if l.MaxApps > 0 {
		leaf.MaxApps = fewer(l.MaxApps, maxApps)
	}
	if !l.Max.IsZero() {
		leaf.Max = l.Max
	}
	if !l.Guarantee.IsZero() {
		leaf.Guarantee = l.Guarantee
	}
	leaf.Max = cutTo(leaf.Max, ceiling)
	leaf.Guarantee = g.promise(cutTo(leaf.Guarantee, leaf.Max), ancestors)
	leaf.Limits = slices.Clone(leaf.Limits)
	for i := range leaf.Limits {
		user := &leaf.Limits[i]
		if user.Max = cutTo(user.Max, leaf.Max); user.MaxApps > 0 {
			user.MaxApps = fewer(user.MaxApps, leaf.MaxApps)
		}
	}
	*child(config, leaf.Name) = leaf
	return leaf
}

// promise returns as much of a guarantee as the ancestors can honour, and counts it in them.
func (g *grafting) promise(guarantee resources.Limit, ancestors []ancestor) resources.Limit {
	// A parent that states no guarantee passes the sum of its children's on to its own parent.
	var bound []ancestor
	for _, a := range slices.Backward(ancestors) {
		if bound = append(bound, a); !a.stated.IsZero() {
			break
		}
	}
	sums := make([]resources.Vector, len(bound))
	for i, a := range bound {
		sums[i] = g.promisedBy(a.path)
		guarantee = cutTo(guarantee, less(a.stated.Min(a.ceiling), sums[i]))
	}
	for i := range sums {
		var err error
		if sums[i], err = sums[i].Add(guarantee.Vector()); err != nil {
			return resources.Limit{}
		}
	}
	for i, a := range bound {
		g.promised[a.path] = sums[i]
	}
	return guarantee
}

func (g *grafting) promisedBy(path string) resources.Vector {
	sum, known := g.promised[path]
	if parent, configured := g.tree.Lookup(path); configured && !known {
		for q := range parent.Children() {
			sum, _ = sum.Add(q.Guarantee().Vector()) // the tree has added them up too
		}
	}
	return sum
}

// child returns the child with a name, which it adds if there is none.
func child(parent *queue.Config, name string) *queue.Config {
	i := slices.IndexFunc(parent.Children, func(c queue.Config) bool { return c.Name == name })
	if i < 0 {
		i, parent.Children = len(parent.Children), append(parent.Children, queue.Config{Name: name})
	}
	return &parent.Children[i]
}

// fewer returns the lower of two limits on apps, where zero is none.
func fewer(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// cutTo lowers the amounts that a limit names to a bound.
func cutTo(limit, bound resources.Limit) resources.Limit {
	return withAmounts(limit, limit.Min(bound).Vector())
}

// less returns what is left of a limit.
func less(limit resources.Limit, taken resources.Vector) resources.Limit {
	return withAmounts(limit, limit.Vector().Excess(taken))
}

// withAmounts returns a limit on the same resources, with other amounts.
func withAmounts(limit resources.Limit, from resources.Vector) resources.Limit {
	var amounts []resources.Amount
	for amount := range limit.All() {
		amounts = append(amounts, from.Get(amount.Name()))
	}
	changed, _ := resources.NewLimit(amounts...) // the names and amounts were valid before
	return changed
}

// describeCut returns "" if a leaf has all that was asked for.
func describeCut(asked Limits, leaf queue.Config) string {
	var parts []string
	if !asked.Max.IsZero() && !asked.Max.Equal(leaf.Max) {
		parts = append(parts, fmt.Sprintf("the limit {%v}", leaf.Max))
	}
	if asked.MaxApps > leaf.MaxApps {
		parts = append(parts, fmt.Sprintf("a limit of %d apps", leaf.MaxApps))
	}
	if !asked.Guarantee.IsZero() && !asked.Guarantee.Equal(leaf.Guarantee) {
		parts = append(parts, fmt.Sprintf("the guarantee {%v}", leaf.Guarantee))
	}
	return strings.Join(parts, " and ")
}
