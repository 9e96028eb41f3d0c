package slurmd

// role is what the unit is to do in one pass.
type role int

const (
	// relationUnknown means that Juju could not say whether the unit has a controller. slurmd is left as it is.
	relationUnknown role = iota
	// serving runs slurmd for the related controller.
	serving
	// unrelated has no controller, and stops slurmd once the node has no job.
	unrelated
	// leaving is being removed, and holds the machine for its node's jobs.
	leaving
	// leavingWithoutNode is being removed, and has no slurmd of its own. The machine may still have other work.
	leavingWithoutNode
)

// roleFacts is what the role is decided from.
type roleFacts struct {
	// removed is set if Juju is removing the unit.
	removed bool
	// slurmd is read only for a removed unit.
	slurmd ownership
	// related and relationErr are read only for a unit that stays.
	related     bool
	relationErr error
}

// decideRole is a table in which the first match wins.
func decideRole(facts roleFacts) role {
	switch {
	case facts.removed && facts.slurmd.isOwn():
		return leaving
	case facts.removed:
		return leavingWithoutNode
	case facts.relationErr != nil:
		return relationUnknown
	case !facts.related:
		return unrelated
	}
	return serving
}

// ownership is what the machine shows of whose slurmd it has.
type ownership struct {
	// setUp is set if some unit has set slurmd up.
	setUp bool
	// claimedByAnother is set if another unit has the machine's client socket.
	claimedByAnother bool
	// servedNode is the node that slurmd was last started for. It is "" if no file that can be read names it.
	servedNode string
	ownNode    string
}

// isOwn reports whether the machine's slurmd is this unit's. Without a record it is assumed to be, so that its jobs are waited for.
func (o ownership) isOwn() bool {
	return o.setUp && !o.claimedByAnother && (o.servedNode == o.ownNode || o.servedNode == "")
}
