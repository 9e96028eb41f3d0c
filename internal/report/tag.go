package report

import (
	"fmt"
	"slices"
	"strings"
)

// The plugin keeps an operation's progress in [Node.Tag], where the controller's why action reads it too.
// The tags are a stored format, and operators see them as the reason of a drain:
//
//	remove                        drained for removal
//	remove after TAG              the same, for a node that was already in maintenance
//	autoscale                     drained by an autoscaler, to be removed
//	roll STEP WORK-START          part of a roll; WORK stands for the work, START for the time
const (
	TagRemove      = "remove"
	TagRemoveAfter = "remove after"
	TagAutoscale   = "autoscale"
)

// IsRemovalTag reports whether a tag is that of a node that is drained for removal.
func IsRemovalTag(tag string) bool {
	return tag == TagRemove || strings.HasPrefix(tag+" ", TagRemoveAfter+" ")
}

// RollStep is how far a roll has taken a node. A node that is done has no tag.
type RollStep string

// The steps. RollActing is recorded before the work starts, and stays until the node has passed its checks.
const (
	RollQueued   RollStep = "queued"
	RollDraining RollStep = "draining"
	RollActing   RollStep = "acting"
	RollFailed   RollStep = "failed"
)

// RollTag returns the tag of a node at a step of a roll.
func RollTag(step RollStep, roll string) string { return fmt.Sprintf("roll %s %s", step, roll) }

// ParseRollTag undoes [RollTag]. The step is empty for any other tag.
func ParseRollTag(tag string) (step RollStep, roll string) {
	fields := strings.Fields(tag)
	if len(fields) != 3 || fields[0] != "roll" {
		return "", ""
	}
	step = RollStep(fields[1])
	if !slices.Contains([]RollStep{RollQueued, RollDraining, RollActing, RollFailed}, step) {
		return "", ""
	}
	return step, fields[2]
}
