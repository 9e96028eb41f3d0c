package decide

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// cluster is what the primary concludes from the world. Passes and actions both start from it.
type cluster struct {
	controller conffile.Controller
	backups    []pass.Backup
	compute    compute
	options    *options
	plan       membership.Result
	files      conffile.Files
	ids        conffile.IDs
	problems   []juju.Status
	shapes     map[string]pass.Shape
}

// planCluster works out which nodes should exist and which settings are in force, and has the planner
// take the next step towards them.
func planCluster(w *pass.World) (*cluster, error) {
	if err := cmp.Or(whyNoStorage(w), w.Disk.Err, w.Slurm.SystemdErr); err != nil {
		return nil, err
	}
	if w.Disk.Ledger.Missing() && !w.Disk.Conf.Usable && w.Disk.HasJobState {
		return nil, juju.Blocked("found job state but neither the ledger nor slurm.conf, and starting without its nodes would "+
			"lose the jobs; restore one of the two, or empty %s", conffile.StateDir(w.Failover.Place.Directory))
	}
	c := &cluster{compute: readCompute(w)}
	c.controller, c.backups = controllers(w)
	var err error
	if c.options, err = resolveOptions(w, &c.compute); err != nil {
		return nil, err
	}
	wanted := desire(w, &c.compute, c.options)
	c.shapes = nextShapes(w, &c.compute)
	wanted.Growth = growth(w, c)
	c.plan = membership.Plan(wanted.Desired, w.Slurm.Observed, startingLedger(w), w.Now)
	c.plan.SetAside = slices.Concat(c.compute.setAside, wanted.keptOut, c.plan.SetAside)

	source := conffile.Source{Values: c.options.values, Controller: c.controller, Layout: c.plan.Layout, Key: w.Disk.KeyFile.Data}
	// If a type of Gres leaves the list, Slurm forgets that a waiting job has asked for it.
	if jobsUnknown(w) || hasQueuedJob(w) {
		source.KeptGresTypes = w.Disk.Conf.Globals.Get("GresTypes")
	}
	if c.files, c.ids, err = source.Render(); err != nil {
		return nil, err
	}
	c.problems = slices.Concat(c.options.problems, wanted.misfits.statuses(), ownProblems(w, c), c.compute.problems.statuses(), backupStatuses(c.backups))
	return c, nil
}

func ownProblems(w *pass.World, c *cluster) (problems []juju.Status) {
	if w.Unit.Options.StrandedJobRetries < 0 {
		problems = append(problems, juju.Blocked("stranded-job-retries: must be 0 or more"))
	}
	if problem, found := errors.AsType[juju.Status](w.Failover.WantedErr); found {
		problems = append(problems, problem)
	}
	if !w.Slurm.Known {
		return problems
	}
	if cause := refusalOfFiles(w, c); cause != "" {
		problems = append(problems, juju.Blocked("slurmctld refused the new slurm.conf and runs the old one: %s; put that right, then run scontrol reconfigure", cause))
	}
	if everyNodeIsLost(c.plan.Nodes) {
		problems = append(problems, juju.Waiting("no job can start, since every node is down or silent"))
	}
	closing := func(p membership.PartitionStatus) bool { return p.Closing }
	if c.compute.unsure != "" && (len(c.plan.Nodes) > 0 || slices.ContainsFunc(c.plan.Partitions, closing)) {
		problems = append(problems, juju.Waiting("no node joins or leaves: %s", c.compute.unsure))
	}
	wanted := strings.TrimSpace(w.Unit.Options.DefaultPartition)
	for _, partition := range c.plan.Partitions {
		if len(partition.Unmatched) > 0 && c.compute.unsure == "" {
			problems = append(problems, juju.Waiting("partition %s: no node matches %.200s", partition.Name, strings.Join(partition.Unmatched, ", ")))
		}
		if partition.Default && wanted != "" && !strings.EqualFold(partition.Name, wanted) {
			problems = append(problems, juju.Active("default-partition %.64q is not open, so %s serves", wanted, partition.Name))
		}
	}
	return problems
}

// everyNodeIsLost reports a cluster in which every node that should serve has stopped responding. Their units may not know, and stay active.
func everyNodeIsLost(nodes []membership.NodeStatus) bool {
	lost := false
	for i := range nodes {
		node := &nodes[i]
		if node.Phase.Leaving() || node.OutBy == membership.ByOperator || node.Maintenance || needsOperator(*node) {
			continue
		}
		if node.Seen == nil || node.Seen.State != slurm.NodeDown && !node.Seen.Flags.HasAny(slurm.FlagNotResponding) {
			return false
		}
		lost = true
	}
	return lost
}

// runCluster decides the primary's part of a pass, and returns what the primary then says of itself.
func runCluster(w *pass.World, d *pass.Decision) pass.PeerUnit {
	d.Publish = append(d.Publish, pass.OpenPort{Why: "slurmctld listens on it"})
	keepPlace(w, d)
	c, err := planCluster(w)
	if w.Failover.Place.Retired {
		stopped := w.Peers.PrimaryData
		stopped.Stopped = true
		d.Publish = append(d.Publish, pass.Announce{Why: "a standby may now restore the last backup", Data: stopped})
	}
	if d.Err = err; err != nil {
		return w.Peers.PrimaryData
	}
	remember(w, d, c)
	d.Cluster = &pass.Cluster{Result: c.plan, Backups: c.backups, Shapes: c.shapes, Site: c.files.Site(), NeedsOperator: w.Slurm.Known && slices.ContainsFunc(c.plan.Nodes, needsOperator)}
	d.Problems, d.Waiting = c.problems, c.options.postponed || w.Failover.WantedErr != nil || len(backupStatuses(c.backups)) > 0
	d.Publish = append(d.Publish, pass.SetState{Why: "later hooks need to know which applications were related", State: c.compute.state})
	d.Cluster.BlockedSince, d.Cluster.Rejected = blockedSince(c.plan, record(w, c, d)), c.options.rejected
	if d.Err = actOnSlurm(w, c, d); !w.Slurm.Known {
		return w.Peers.PrimaryData
	}
	announced := pass.PeerUnit{Version: pass.PeerVersion, Address: c.controller.Address, SlurmVersion: w.Slurm.Version.String(), Keys: w.Peers.PrimaryData.Keys}
	announced.Directory, announced.Backups, announced.Term = w.Failover.Place.Directory, c.controller.Backups, termOf(w)
	announced.Hostname = c.controller.Hostname
	if login := c.controller.LoginAddress; login != announced.Address {
		announced.LoginAddress = login
	}
	if w.Slurm.Loaded.Settings == c.ids.Settings {
		announced.Keys = w.Keys.Auth.State()
	}
	if rotating(w) {
		announced.KeysMustStay = whyKeysMustStay(w, c)
	}
	d.Publish = append(d.Publish, pass.Announce{Why: "the leader publishes on the primary's behalf", Data: announced})
	return announced
}

// needsOperator reports a node that stays out of service until someone configures or repairs it.
func needsOperator(node membership.NodeStatus) bool {
	return !node.Phase.Leaving() && (node.Unconfigured || node.Unhealthy != "")
}

// actOnSlurm lists what is done to the ledger, Slurm and its files, in that order.
func actOnSlurm(w *pass.World, c *cluster, d *pass.Decision) error {
	if w.Earlier.Refusal != nil {
		d.Steps = append(d.Steps, pass.SaveSettings{Why: "what slurmctld has refused must not be tried again", Settings: c.options.record})
	}
	if err := cannotReachSlurm(w, c); err != nil {
		return err
	}
	ledger, err := saveLedger(w, d, c.plan.Ledger, "the ledger must describe a change before the change is made")
	if err != nil {
		return err
	}
	if scaling, changed := followScaling(w, c); changed {
		d.Steps = append(d.Steps, pass.SaveScaling{Why: "the spares must outlast an application's last node", Scaling: scaling})
	}
	if len(c.plan.Steps) > 0 && !isLastPass(w) {
		d.Steps = append(d.Steps, pass.Commands{Why: "Slurm is not yet as the model wants it", Steps: c.plan.Steps, Seen: w.Slurm.Nodes, Ledger: ledger})
	}
	d.Waiting = d.Waiting || isLastPass(w)
	raiseJobIDs(w, d)
	if !moveState(w, d, c) {
		loadFiles(w, c, d)
	}
	return nil
}

// saveLedger adds the step if the ledger has changed, and returns it as it will then be on disk.
func saveLedger(w *pass.World, d *pass.Decision, ledger membership.Ledger, why pass.Why) (pass.Ledger, error) {
	text, err := ledger.Encode()
	if err == nil && !bytes.Equal(text, w.Disk.Ledger.OnDisk) {
		d.Steps = append(d.Steps, pass.SaveLedger{Why: why, Was: w.Disk.Ledger.OnDisk, Text: text})
	}
	return pass.Ledger{Ledger: ledger, OnDisk: text}, err
}
