// Package units converts between amounts and the bare integers of the
// library's dense arithmetic: thousandths of a fractional resource, whole
// units of any other. Users of the library never meet these integers.
package units

import "github.com/berth-scheduler/berth/resources"

// Raw returns the amount in its resource's smallest unit.
func Raw(a resources.Amount) int64 { return a.Units() }

// Amount is the inverse of [Raw].
func Amount(name string, raw int64) resources.Amount { return resources.Units(name, raw) }

// PerWhole returns how many of the resource's smallest unit make a whole one.
func PerWhole(name string) int64 {
	if resources.Fractional(name) {
		return 1000
	}
	return 1
}
