// Package tag reads and writes the tags in which the controller keeps an operation's progress on each node.
// The tags' text is in package report; see [report.TagRemove].
package tag

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

// Autoscale is the tag of a node that an autoscaler has drained.
const Autoscale = report.TagAutoscale

// maxLength is the controller's limit.
const maxLength = 128

// ForRemoval returns the maintenance of a node that is to be removed. It keeps any earlier maintenance in the
// tag, so that an abort does not end that too.
func ForRemoval(n cluster.Node) cluster.Maintenance {
	text := report.TagRemove
	switch {
	case InRemoval(n):
		text = n.Tag
	case n.Maintenance:
		text = report.TagRemoveAfter + " " + n.Tag
	}
	text = text[:min(len(text), maxLength)]
	return cluster.Maintenance{Drain: true, Tag: strings.TrimSpace(text)}
}

// BeforeRemoval undoes [ForRemoval].
func BeforeRemoval(n cluster.Node) cluster.Maintenance {
	if earlier, found := strings.CutPrefix(n.Tag, report.TagRemoveAfter); found {
		return cluster.Maintenance{Drain: true, Tag: strings.TrimSpace(earlier)}
	}
	return cluster.Maintenance{}
}

// InRemoval reports whether the node is drained for removal.
func InRemoval(n cluster.Node) bool {
	return n.Maintenance && report.IsRemovalTag(n.Tag)
}

// None returns no maintenance: no drain and no tag.
func None(cluster.Node) cluster.Maintenance { return cluster.Maintenance{} }

// RollStep is how far a roll has taken a node.
type RollStep = report.RollStep

// The steps.
const (
	Queued   = report.RollQueued
	Draining = report.RollDraining
	Acting   = report.RollActing
	Failed   = report.RollFailed
)

// The names of the work in a [RollID]. See also [CommandWork].
const (
	RebootWork  = "reboot"
	UpgradeWork = "upgrade"
)

// CommandWork returns the name of the work that runs an operator's command.
func CommandWork(command string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(command))) }

// RollID tells one roll from another.
type RollID struct {
	// Work has no space and no hyphen.
	Work  string
	start string
}

// NewRollID returns the id of a roll that starts now.
func NewRollID(work string, now time.Time) RollID {
	return RollID{Work: work, start: strconv.FormatInt(now.Unix(), 36)}
}

func (id RollID) String() string { return id.Work + "-" + id.start }

// At returns the maintenance of a node at a step of this roll.
func (id RollID) At(step RollStep) cluster.Maintenance {
	return cluster.Maintenance{Drain: step != Queued, Tag: report.RollTag(step, id.String())}
}

// RollOf returns the roll that a node is part of. The step is empty if there is none.
func RollOf(n cluster.Node) (RollID, RollStep) {
	step, roll := report.ParseRollTag(n.Tag)
	work, start, _ := strings.Cut(roll, "-")
	return RollID{Work: work, start: start}, step
}

// InRoll reports whether the node is part of any roll.
func InRoll(n cluster.Node) bool {
	_, step := RollOf(n)
	return step != ""
}
