package present

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// PlanResult is what the plan action returns.
type PlanResult struct {
	Text string `juju:"text"`
	JSON string `juju:"json"`
	// Primary is the unit to ask. A standby gives only this, beside its refusal.
	Primary string `juju:"primary"`
}

// Plan shows a decision that has not been applied, with the jobs that run on the nodes that were asked for.
func Plan(w *pass.World, d *pass.Decision, intent pass.Plan) (PlanResult, error) {
	result, named := PlanResult{Primary: w.Primary()}, map[string]bool{}
	if strings.TrimSpace(intent.Nodes) != "" {
		names, err := w.Disk.NodeNames("nodes", intent.Nodes)
		if err != nil {
			return result, err
		}
		for _, name := range names {
			named[name] = true
		}
	}
	if d.Cluster == nil {
		// The passes that follow a restore plan no nodes, and have not failed either.
		return result, cmp.Or[error](d.Err, errors.New("there is no plan yet; see the unit's status"))
	}
	plan := describe(w, d)
	plan.Nodes, plan.Running = describeNodes(d.Cluster.Result, w.Slurm.Jobs, named)
	addOverrides(plan.Nodes, w.Model.Compute)
	if intent.Demand != "" && w.Slurm.Known {
		var err error
		if plan.Demand, err = demand(w, d.Cluster, intent.Demand); err != nil {
			return result, err
		}
	}
	encoded, err := json.Marshal(plan)
	result.Text, result.JSON = plan.Text(), string(encoded)
	return result, err
}

func describe(w *pass.World, d *pass.Decision) report.Plan {
	plan := report.Plan{
		Version: report.Version, Time: w.Now.UTC(), Concluded: true, Changes: changes(w, d.Cluster), LoadWaits: d.Cluster.LoadWaits,
		Problems: []string{}, Steps: []report.Step{}, SetAside: []report.Contradiction{}, Stranded: []report.Job{},
		Partitions: describePartitions(d.Cluster.Result),
	}
	plan.InControl, plan.SharedState = w.Primary(), w.Failover.Place.Directory
	for _, backup := range d.Cluster.Backups {
		plan.Backups = append(plan.Backups, report.Backup{Unit: backup.Unit, Ready: backup.Problem == "", Problem: backup.Problem})
	}
	if w.Slurm.Err != nil {
		plan.SlurmError = w.Slurm.Err.Error()
	}
	if w.Packages.Err != nil {
		plan.Problems = append(plan.Problems, w.Packages.Err.Error())
	}
	for _, problem := range d.Problems {
		plan.Problems = append(plan.Problems, problem.Message)
	}
	for _, step := range slices.Concat(d.Steps, d.Publish) {
		switch step := step.(type) {
		case pass.Commands:
			for _, command := range step.Steps {
				plan.Steps = append(plan.Steps, report.Step{Action: string(command.Action), Target: command.Target(), Detail: command.Detail(), Why: command.Why})
			}
		case pass.Load:
			plan.Load = &report.Step{Action: string(step.How), Target: "slurmctld", Why: step.Reason()}
		case pass.MoveState:
			plan.Load = &report.Step{Action: "restart", Target: "slurmctld", Why: "its state moves to " + conffile.StateDir(step.Place.Directory)}
		case pass.SetKeys:
			plan.KeyStep = step.Reason()
		}
	}
	for _, aside := range d.Cluster.SetAside {
		plan.SetAside = append(plan.SetAside, report.Contradiction(aside))
	}
	for i := range d.Cluster.Stranded {
		plan.Stranded = append(plan.Stranded, describeJob(&d.Cluster.Stranded[i]))
	}
	return plan
}

func describeJob(job *slurm.Job) report.Job {
	return report.Job{ID: job.ID, User: job.User, State: string(job.State), Nodes: job.Nodes, End: job.EndTime.UTC()}
}

func describePartitions(plan membership.Result) []report.Partition {
	members := map[string]string{}
	for _, partition := range plan.Layout.Partitions {
		members[partition.Name] = hostlist.Compress(partition.Nodes)
	}
	partitions := []report.Partition{}
	for _, p := range plan.Partitions {
		partitions = append(partitions, report.Partition{
			Name: p.Name, State: string(p.State), Default: p.Default, Site: p.Site, Closing: p.Closing,
			Nodes: members[p.Name], Blocked: describeBlockers(p.Blockers, "partition="+p.Name+" move-to=OTHER", false),
		})
	}
	return partitions
}

func describeNodes(plan membership.Result, jobs []slurm.Job, named map[string]bool) (nodes []report.Node, running []report.Job) {
	nodes = make([]report.Node, len(plan.Nodes))
	byName := make(map[string]*report.Node, len(nodes))
	for i, n := range plan.Nodes {
		nodes[i] = report.Node{
			Name: n.Name, Unit: n.Unit, Hostname: n.Hostname, Partition: n.Partition, Phase: string(n.Phase), Holder: string(n.OutBy),
			Cause: string(n.Cause), Unconfigured: n.Unconfigured, Unhealthy: n.Unhealthy, Spared: n.Spared,
			Responding: n.Responding, Conclusions: report.Conclusions{InService: n.InService, Busy: n.Busy, Empty: n.Empty, Leaving: n.Phase.Leaving()},
			Maintenance: n.Maintenance, Tag: n.Tag, Blocked: describeBlockers(n.Blockers, "nodes="+n.Name, true),
		}
		if seen := n.Seen; seen != nil {
			nodes[i].State, nodes[i].BootTime, nodes[i].SlurmVersion = seen.StateText, seen.BootTime.UTC(), seen.SlurmdVersion
		}
		if n.OutBy != "" {
			nodes[i].Reason = n.Seen.Reason
		}
		byName[n.Name] = &nodes[i]
	}
	for i := range jobs {
		job := &jobs[i]
		if !job.State.Alive() {
			continue
		}
		names, _ := hostlist.Expand(job.Nodes)
		for _, name := range names {
			if node := byName[name]; node != nil {
				addJob(node, job)
			}
		}
		if slices.ContainsFunc(names, func(name string) bool { return named[name] }) {
			running = append(running, describeJob(job))
		}
	}
	slices.SortFunc(running, func(a, b report.Job) int { return hostlist.Compare(a.ID, b.ID) })
	return nodes, running
}

// addJob keeps FreeBy at the latest end, and at zero once any job has none.
func addJob(node *report.Node, job *slurm.Job) {
	unlimited := node.Jobs > 0 && node.FreeBy.IsZero()
	node.Busy = true
	if node.Jobs++; !unlimited && (job.EndTime.IsZero() || job.EndTime.After(node.FreeBy)) {
		node.FreeBy = job.EndTime.UTC()
	}
}

func addOverrides(nodes []report.Node, relations []pass.Relation) {
	overrides := map[string]string{}
	for _, relation := range relations {
		for i := range relation.Units {
			overrides[relation.Units[i].Name] = relation.Units[i].Node.Overrides
		}
	}
	for i := range nodes {
		nodes[i].Overrides = overrides[nodes[i].Unit]
	}
}
