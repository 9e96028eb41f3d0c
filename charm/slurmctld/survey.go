package slurmctld

import (
	"context"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// survey is one look at the cluster, and the plan that follows from it. Making one changes nothing.
type survey struct {
	sighting
	disk      config.Disk
	compute   *compute
	plan      membership.Result
	candidate *config.Candidate
	problems  []juju.Status
	// keptOut holds the members that do not suit the cluster's settings.
	keptOut []membership.Contradiction
}

func (c *controller) survey(ctx context.Context) (*survey, error) {
	if err := c.describeSelf(ctx); err != nil {
		return nil, err
	}
	ledger, err := c.loadLedger()
	if err != nil {
		return nil, err
	}
	s := &survey{disk: config.ReadDisk(c.host)}
	if s.sighting, err = c.nextSighting(ctx); err != nil {
		return nil, err
	}
	if ledger.Missing() && !s.disk.Usable && c.hasJobState() {
		return nil, juju.Blocked("found job state but neither the ledger nor slurm.conf, and starting without its nodes would " +
			"lose the jobs; restore one of the two, or empty " + settings.StateSaveLocation)
	}
	s.observed.Defined = s.disk.Layout
	if c.compute == nil || c.compute.outdated(s.observed.Nodes) {
		if c.compute, err = c.readCompute(ctx, s.disk.Layout); err != nil {
			return nil, err
		}
	}
	s.compute = c.compute
	resolved, err := c.resolve(ctx, s)
	if err != nil {
		return nil, err
	}
	desired := c.desire(s, resolved)
	s.plan = membership.Plan(desired, s.observed, ledger, c.host.Clock.Now())
	// A reservation only ever holds back a departure, so most passes need not ask for them.
	if s.observed.Known && shrinks(s.plan) {
		if s.observed.Reservations, err = c.slurm.Reservations(ctx); err != nil {
			if err := c.loseSight(ctx, &s.sighting, err); err != nil {
				return nil, err
			}
		}
		s.plan = membership.Plan(desired, s.observed, ledger, c.host.Clock.Now())
	}
	if s.candidate, err = resolved.Render(s.plan.Layout); err != nil {
		return nil, err
	}
	c.findProblems(s)
	return s, nil
}

func shrinks(plan membership.Result) bool {
	return slices.ContainsFunc(plan.Nodes, func(n membership.NodeStatus) bool { return n.Phase.Leaving() }) ||
		slices.ContainsFunc(plan.Partitions, func(p membership.PartitionStatus) bool { return p.Closing })
}

// surveyKnown is for actions, which do nothing on a guess.
func (c *controller) surveyKnown(ctx context.Context) (*survey, error) {
	s, err := c.survey(ctx)
	if err == nil && s.slurmErr != nil {
		return nil, silent(s.slurmErr)
	}
	return s, err
}

func (c *controller) resolve(ctx context.Context, s *survey) (*config.Settings, error) {
	in := config.Inputs{
		Machine: c.self, Disk: s.disk, InContainer: s.compute.inContainer, OlderNodes: s.compute.older,
		Usage: config.Usage{Unknown: !s.observed.Known && c.hasJobState(), Nodes: s.observed.Nodes, Jobs: s.observed.Jobs},
		Options: config.Options{
			ClusterName: c.options.ClusterName, SlurmConf: c.options.SlurmConfParameters, Cgroup: c.options.CgroupParameters,
			HealthInterval: c.options.HealthCheckInterval, Partitions: map[string]string{},
		},
	}
	in.Accounting, in.KeepAccounting = c.readAccounting(ctx)
	for _, app := range s.compute.applications {
		in.Partitions[app.name] = app.partition.Config
	}
	resolved, err := config.Resolve(ctx, c.host, in)
	if err != nil {
		return nil, err
	}
	s.problems = slices.Clone(resolved.Problems)
	return resolved, nil
}

func (c *controller) desire(s *survey, resolved *config.Settings) membership.Desired {
	desired := membership.Desired{
		Complete: s.compute.unsure == "", UndecidedNodes: s.compute.undecidedNodes, UndecidedPartitions: s.compute.undecidedPartitions,
		DefaultPartition: strings.TrimSpace(c.options.DefaultPartition), StrandedRetries: max(c.options.StrandedJobRetries, 0),
		HealthLimits: map[string]int{},
	}
	s.admitMembers(&desired, resolved)
	for _, app := range s.compute.applications {
		desired.Partitions = append(desired.Partitions, resolved.Partition(app.name))
		if limit, err := settings.ParseLimit("health-drain-limit", app.partition.HealthDrainLimit); err == nil {
			desired.HealthLimits[app.name] = limit.Of(len(app.members))
		}
	}
	desired.Partitions = append(desired.Partitions, resolved.SitePartitions()...)
	for _, partition := range desired.Partitions {
		if strings.EqualFold(partition.Name, desired.DefaultPartition) {
			desired.DefaultPartition = partition.Name
		}
	}
	return desired
}

func (c *controller) findProblems(s *survey) {
	add := func(problem juju.Status) { s.problems = append(s.problems, problem) }
	if c.options.StrandedJobRetries < 0 {
		add(juju.Blocked("stranded-job-retries: must be 0 or more"))
	}
	// The controller's own problems come first.
	defer func() { s.problems = append(s.problems, s.compute.problems.statuses()...) }()
	if !s.observed.Known {
		return
	}
	if refusal := s.candidate.Refusal(s.loaded); refusal != "" {
		add(juju.Blocked("slurmctld refused the new slurm.conf and runs the old one: %s; put that right, then run scontrol reconfigure", refusal))
	}
	if s.compute.unsure != "" && (len(s.plan.Nodes) > 0 || shrinks(s.plan)) {
		add(juju.Waiting("no node joins or leaves: %s", s.compute.unsure))
	}
	wanted := strings.TrimSpace(c.options.DefaultPartition)
	for _, partition := range s.plan.Partitions {
		if partition.Default && wanted != "" && !strings.EqualFold(partition.Name, wanted) {
			add(juju.Active("default-partition %.64q is not open, so %s serves", wanted, partition.Name))
		}
	}
}

func (s *survey) setAside() []membership.Contradiction {
	return slices.Concat(s.compute.setAside, s.keptOut, s.plan.SetAside)
}

func (s *survey) nodesByName() map[string]*membership.NodeStatus {
	nodes := make(map[string]*membership.NodeStatus, len(s.plan.Nodes))
	for i := range s.plan.Nodes {
		nodes[s.plan.Nodes[i].Name] = &s.plan.Nodes[i]
	}
	return nodes
}
