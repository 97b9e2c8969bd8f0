package placement

// Kept counts the entries of the ledger's private tables, for tests of what is freed.
func (l *Ledger) Kept() map[string]int {
	return map[string]int{
		"names": len(l.names.columns), "shapes": len(l.shapes), "pools": l.pools.Len(), "pool keys": len(l.poolsByKey),
		"nodes": l.nodes.Len(), "node names": l.nodesByName.Len(), "labels": l.labels.Len(), "overfull": l.overfull,
		"apps": l.apps.Len(), "app names": l.appsByName.Len(), "tasks": l.tasks.Len(), "runs": l.runsByID.Len(),
		"shape slots":  len(l.shapeUses) - len(l.freeShapes),
		"foreign runs": len(l.foreignRuns), "holds under a limit": l.holds.Len(), "hold ids": l.holdsByID.Len(), "reserving": len(l.reserving),
	}
}
