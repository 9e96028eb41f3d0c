package operation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// RollSpec is a rolling maintenance of some nodes.
type RollSpec struct {
	Targets        []string
	MaxUnavailable Budget
	// Command is for a shell on each machine. Without one the machines are rebooted.
	Command string
	// NodeTimeout limits each node's time from the start of its work until it is back in service.
	NodeTimeout time.Duration
	// upgrade is set if the work is to install a release of Slurm.
	upgrade *nodeUpgrade
}

func (spec RollSpec) reboots() bool { return spec.Command == "" && spec.upgrade == nil }

// DefaultNodeTimeout allows for a large server's reboot.
const DefaultNodeTimeout = 30 * time.Minute

// Roll takes the targets' nodes through the work, a few at a time. It continues an unfinished
// roll of the same work, and replaces any other. The outcome is nil if it came to no choice of nodes.
func (s Session) Roll(ctx context.Context, spec RollSpec) (*Outcome, error) {
	snapshot, err := s.observe(ctx, nil)
	if err != nil {
		return nil, err
	}
	all, err := selectForRoll(snapshot, spec.Targets)
	if err != nil {
		return nil, err
	}
	if err := s.Cluster.CheckAdmin(ctx); err != nil {
		return nil, fmt.Errorf("cannot roll %s: %w", spec.name(), err)
	}
	r := &roll{Session: s, RollSpec: spec, id: newRollID(spec.Command, s.Cluster.Now()), visits: map[string]*visit{}}
	if spec.reboots() {
		r.sessionChecks = map[string]*sessionCheck{}
	}
	nodes, notes := r.choose(all)
	if err := r.checkRoom(staying(all), nodes); err != nil {
		return nil, err
	}
	if snapshot, err = s.observe(ctx, cluster.Names(nodes)); err != nil {
		return nil, err
	}
	r.outcome = newOutcome(nodes, snapshot.Plan.Running, rollStage)
	r.preview(snapshot, len(staying(all)), nodes, notes)
	if begun, err := s.begin(ctx); !begun {
		return r.outcome, err
	}
	if err := s.follow(ctx, r); err != nil {
		r.suggest()
		return r.outcome, err
	}
	s.Progress.Event("Rolled " + view.Count(len(r.outcome.at(Done)), "node"))
	return r.outcome, nil
}

func (spec RollSpec) name() string { return strings.Join(spec.Targets, " ") }

// selectForRoll accepts an unknown target only if a roll has begun, during which that node may have left.
func selectForRoll(snapshot *cluster.Snapshot, targets []string) ([]cluster.Node, error) {
	selection, err := snapshot.Select(targets)
	if err == nil && !slices.ContainsFunc(selection.Nodes, inRoll) {
		err = snapshot.UnknownError(selection.Unknown)
	}
	if at := slices.IndexFunc(selection.Nodes, func(n cluster.Node) bool { return n.Unit == "" }); at >= 0 && err == nil {
		err = fmt.Errorf("cannot roll %s: no unit stands behind it", selection.Nodes[at].Name)
	}
	return selection.Nodes, err
}

func rollStage(n cluster.Node) Stage {
	switch _, step := rollOf(n); {
	case !n.Maintenance:
		return Untouched
	case step == stepActing:
		return Acting
	case step == stepFailed:
		return Failed
	}
	return Draining
}

// available reports whether a roll may have the node.
func available(n cluster.Node) bool { return !n.Going() && (inRoll(n) || !n.Maintenance) }

// staying leaves out the nodes that will never take a job again. They count for nothing in --max-unavailable.
func staying(nodes []cluster.Node) []cluster.Node {
	return cluster.Filter(nodes, func(n cluster.Node) bool { return !n.Going() })
}

// counted returns the targets that --max-unavailable is about.
func (r *roll) counted(snapshot *cluster.Snapshot) []cluster.Node {
	all, _ := selectForRoll(snapshot, r.Targets)
	return staying(all)
}

func inRoll(n cluster.Node) bool {
	_, step := rollOf(n)
	return step != ""
}

// choose returns the nodes to roll, and takes on the id of a roll that it continues.
func (r *roll) choose(all []cluster.Node) (nodes []cluster.Node, notes []string) {
	nodes = cluster.Filter(all, available)
	if skipped := cluster.Filter(all, func(n cluster.Node) bool { return !available(n) }); len(skipped) > 0 {
		notes = append(notes, fmt.Sprintf("This skips %s: leaving, or in other maintenance.", listOf(skipped)))
	}
	begun := cluster.Filter(nodes, inRoll)
	if len(begun) == 0 {
		return nodes, notes
	}
	earlier, _ := rollOf(begun[0])
	if earlier.work != r.id.work || slices.ContainsFunc(begun, func(n cluster.Node) bool { id, _ := rollOf(n); return id != earlier }) {
		return nodes, append(notes, "This replaces an unfinished roll of other work, and starts from the first node.")
	}
	r.id = earlier
	return begun, append(notes, "This continues an unfinished roll, with the nodes that are left.")
}

// checkRoom refuses a new roll that could not take a single node out of service. One that has begun
// waits instead, since the nodes that it has just handed back may still be out.
func (r *roll) checkRoom(all, nodes []cluster.Node) error {
	if len(nodes) == 0 {
		return fmt.Errorf("cannot roll %s: all its nodes are leaving or in other maintenance", r.name())
	}
	if slices.ContainsFunc(nodes, inRoll) {
		return nil
	}
	out := cluster.Filter(all, func(n cluster.Node) bool { return !n.InService })
	if limit := r.MaxUnavailable.of(len(all)); len(out) >= limit && slices.ContainsFunc(nodes, func(n cluster.Node) bool { return n.InService }) {
		return fmt.Errorf("cannot roll %s: %s (%s) already out of service, and --max-unavailable allows %d",
			r.name(), view.Count(len(out), "node"), listOf(out), limit)
	}
	return nil
}

func (r *roll) preview(snapshot *cluster.Snapshot, total int, nodes []cluster.Node, notes []string) {
	work := "Reboot"
	if r.Command != "" {
		work = "Run " + quote(r.Command) + " on"
	}
	r.Preview.Say(fmt.Sprintf("%s %s in model %s, with at most %d of %s out of service.",
		work, listOf(nodes), snapshot.Model, min(r.MaxUnavailable.of(total), total), view.Count(total, "node")))
	if held := cluster.Filter(nodes, func(n cluster.Node) bool { return n.Holder == "operator" }); len(held) > 0 {
		notes = append(notes, fmt.Sprintf("An operator's drain on %s stays afterwards.", listOf(held)))
	}
	for _, note := range notes {
		r.Preview.Say(note)
	}
	if jobs := snapshot.Plan.Running; len(jobs) > 0 {
		r.Preview.Say(fmt.Sprintf("Each node first waits for its jobs: at present %s.", view.JobsInBrief(jobs, r.Cluster.Now())))
	}
}

func (r *roll) suggest() {
	r.outcome.brokenOff = true
	if len(r.outcome.at(Done))+len(r.outcome.at(Skipped))+len(r.outcome.at(Returning)) == len(r.outcome.Nodes) {
		return // No tag is left, so the same command would start a new roll.
	}
	args := append(slices.Clone(r.Targets), "--max-unavailable", r.MaxUnavailable.String(), "--reboot")
	if r.Command != "" {
		args = append(args[:len(args)-1], "--exec", r.Command)
	}
	if r.NodeTimeout != DefaultNodeTimeout {
		args = append(args, "--node-timeout", r.NodeTimeout.String())
	}
	r.outcome.Continue, r.outcome.Abort = r.command("roll", args...), r.command("roll", append([]string{"--abort"}, r.Targets...)...)
}

// AbortRoll ends the unfinished roll of the targets. A node whose work has begun stays drained, since
// it may be broken or about to reboot.
func (s Session) AbortRoll(ctx context.Context, targets []string) (*Outcome, error) {
	snapshot, err := s.observe(ctx, nil)
	if err != nil {
		return nil, err
	}
	all, err := selectForRoll(snapshot, targets)
	if err != nil {
		return nil, err
	}
	nodes := cluster.Filter(all, inRoll)
	outcome := newOutcome(nodes, nil, rollStage)
	touched := func(n cluster.Node) bool { return rollStage(n) == Acting || rollStage(n) == Failed }
	err = s.release(ctx, outcome, nodes, func(n cluster.Node) cluster.Maintenance {
		if touched(n) {
			return cluster.Maintenance{Drain: true, Tag: "left by an aborted roll"}
		}
		return cluster.Maintenance{}
	})
	if kept := cluster.Filter(nodes, touched); err == nil && len(kept) > 0 {
		outcome.set(kept, Failed)
		s.Preview.Say("The work had begun there. To lift that drain once all is well:")
		s.Preview.Print(fmt.Sprintf("  juju run -m %s %s set-maintenance %s drain=false",
			quote(snapshot.Model), snapshot.Controller, quote("nodes="+hostlist.Compress(cluster.Names(kept)))))
	}
	return outcome, err
}
