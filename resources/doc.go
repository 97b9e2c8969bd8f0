// Package resources does exact arithmetic on named resources.
//
// An [Amount] is a name with a quantity, such as cpu=500m. Any name works
// without registration. "cpu" and names that end in "gpu" may be split into
// thousandths; all others count whole units. A quantity that is finer than
// that, negative or too large is an error, and is never rounded or wrapped.
//
// Amounts are collected in two types, which differ in what a missing name means:
//
//	demand := resources.MustParse("cpu=500m, memory=4Gi") // a Vector: no gpu
//	quota := resources.MustParseLimit("cpu=8")            // a Limit: any memory, any gpu
//	ok := demand.Within(quota)
//
// A [Share] is a ratio of amounts. Shares are compared without division, so
// rounding never flips an order.
//
// Vectors, limits, amounts and shares are immutable values, safe for use by
// any number of goroutines. The zero Vector is empty and the zero Limit
// allows everything.
package resources
