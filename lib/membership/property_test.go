package membership_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// TestMain makes the properties repeatable. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// tell plays a story whose passes may stop at any stage, and calls check with each plan before it is followed.
func tell(r *rapid.T, check func(*story, membership.Result)) *story {
	s := &story{world: newWorld(r, "a-0", "a-1", "b-0"), r: r, serial: 1}
	s.observed.Version = oneOf(s, "Slurm", slurm.Version{}, slurm.Version{Major: 25, Minor: 11})
	s.backup = encode(r, s.ledger)
	s.submit(running("a", "a-0"))
	moves := s.moves()
	names := slices.Sorted(maps.Keys(moves))
	for range rapid.IntRange(4, 16).Draw(r, "passes") {
		for range rapid.IntRange(0, 3).Draw(r, "moves") {
			name := names[uniform(r, len(names))]
			r.Log(name)
			moves[name]()
		}
		stage := oneOf(s, "pass", "whole", "whole", "whole", "steps", "ledger", "Slurm unknown", "Juju unknown")
		s.observed.Known = stage != "Slurm unknown"
		s.desired.Complete = stage != "Juju unknown"
		check(s, membership.Plan(s.desired, s.observed, s.ledger, s.now))
		s.plan()
		if stage != "ledger" {
			s.runSteps()
		}
		if stage != "ledger" && stage != "steps" {
			s.load()
		}
	}
	s.observed.Known = true
	s.desired.Complete = true
	return s
}

// uniform draws a number below n. rapid's own ranges favour their lower end.
func uniform(r *rapid.T, n int) int {
	bits := rapid.Custom(func(r *rapid.T) (number int) {
		for bit := range 8 {
			if rapid.Bool().Draw(r, "bit") {
				number |= 1 << bit
			}
		}
		return number
	})
	return bits.Draw(r, "number") % n
}

func everyPlan(t *testing.T, check func(*story, membership.Result)) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) { tell(r, check) })
}

func (s *story) text(values ...any) string {
	encoded, err := json.Marshal(values)
	require.NoError(s.r, err)
	return string(encoded)
}

// outcome is all of a plan but the order of what Slurm itself lists in any order.
func (s *story) outcome(plan membership.Result) string {
	sorted := func(items any) []string {
		var raw []json.RawMessage
		require.NoError(s.r, json.Unmarshal([]byte(strings.TrimSuffix(s.text(items)[1:], "]")), &raw))
		var texts []string
		for _, item := range raw {
			texts = append(texts, string(item))
		}
		slices.Sort(texts)
		return texts
	}
	parts := []any{string(encode(s.r, plan.Ledger)), plan.Layout, plan.Reload, plan.LookAgain, sorted(plan.Steps), sorted(plan.SetAside), sorted(plan.Stranded)}
	for _, n := range plan.Nodes {
		parts = append(parts, sorted(n.Blockers))
		n.Blockers = nil
		parts = append(parts, n)
	}
	for _, p := range plan.Partitions {
		parts = append(parts, sorted(p.Blockers))
		p.Blockers = nil
		parts = append(parts, p)
	}
	return s.text(parts...)
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func (s *story) claimants(name string) (n int) {
	for _, m := range s.desired.Members {
		if m.Name == name {
			n++
		}
	}
	return n
}

func names(list, node string) bool { return slices.Contains(strings.Split(list, ","), node) }

func nodeIn(layout membership.Layout, name string) *membership.LayoutNode {
	return find(layout.Nodes, func(n membership.LayoutNode) bool { return n.Name == name })
}

func partitionIn(layout membership.Layout, name string) *membership.LayoutPartition {
	return find(layout.Partitions, func(p membership.LayoutPartition) bool { return p.Name == name })
}

func TestPlanChangesNoArgument(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		s := tell(r, func(*story, membership.Result) {})
		moves := s.moves()
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(moves))).Draw(r, "moves")[:8] {
			moves[name]()
			before := s.text(s.desired, s.observed, encode(r, s.ledger))
			membership.Plan(s.desired, s.observed, s.ledger, s.now)
			require.Equal(r, before, s.text(s.desired, s.observed, encode(r, s.ledger)))
			s.pass()
		}
	})
}

func TestPlanDoesNotDependOnTheOrderOfItsInput(t *testing.T) {
	everyPlan(t, func(s *story, plan membership.Result) {
		d := s.desired
		o := s.observed
		d.Members = reversed(d.Members)
		d.UndecidedNodes = reversed(d.UndecidedNodes)
		o.Nodes = reversed(o.Nodes)
		o.Partitions = reversed(o.Partitions)
		o.Jobs = reversed(o.Jobs)
		o.Reservations = reversed(o.Reservations)
		require.Equal(s.r, s.outcome(plan), s.outcome(membership.Plan(d, o, s.ledger, s.now)))
	})
}

func TestLedgerLosesNothingOnDisk(t *testing.T) {
	everyPlan(t, func(s *story, plan membership.Result) {
		encoded := encode(s.r, plan.Ledger)
		read := decode(s.r, encoded)
		require.Equal(s.r, string(encoded), string(encode(s.r, read)))
		next := func(ledger membership.Ledger) string {
			return s.outcome(membership.Plan(s.desired, s.observed, ledger, s.now.Add(time.Minute)))
		}
		require.Equal(s.r, next(plan.Ledger), next(read))
	})
}

func TestCommandsNameOnlyWhatSlurmHasAndResumeOnlyWhatIsWanted(t *testing.T) {
	everyPlan(t, func(s *story, plan membership.Result) {
		commanded := map[string]bool{}
		for _, step := range plan.Steps {
			if step.Action == membership.SetPartitionState {
				require.NotNil(s.r, s.partition(step.Partition))
			}
			for _, name := range step.Nodes {
				require.NotNil(s.r, s.node(name), "%s %s", step.Action, name)
				require.False(s.r, commanded[name], "%s is commanded twice", name)
				require.True(s.r, s.desired.Complete && !slices.Contains(s.desired.UndecidedNodes, name), "%s is undecided", name)
				commanded[name] = true
				if step.Action != membership.Resume && step.Action != membership.Undrain {
					continue
				}
				require.True(s.r, slices.ContainsFunc(s.desired.Members, func(m membership.Member) bool {
					_, limited := s.desired.HealthLimits[m.Partition]
					return m.Name == name && m.Configured && (m.Health == membership.Healthy || m.Health == membership.Unhealthy && limited)
				}), "%s is resumed", name)
			}
		}
	})
}

func TestOperatorsDrainIsNeverLiftedOrReworded(t *testing.T) {
	everyPlan(t, func(s *story, plan membership.Result) {
		for _, step := range plan.Steps {
			for _, name := range step.Nodes {
				if reason := s.held(name); strings.HasPrefix(reason, operatorsWords) {
					require.Equal(s.r, []any{membership.Down, reason}, []any{step.Action, step.Reason}, name)
				}
			}
		}
	})
}

func TestNothingIsDroppedOrResizedWhileItIsNamed(t *testing.T) {
	everyPlan(t, func(s *story, plan membership.Result) {
		if !s.observed.Known {
			return
		}
		for _, n := range s.observed.Nodes {
			before := s.defined(n.Name)
			after := nodeIn(plan.Layout, n.Name)
			for _, job := range s.observed.Jobs {
				require.False(s.r, after == nil && (names(job.Nodes, n.Name) || names(job.RequiredNodes, n.Name)), "%s is dropped under job %s", n.Name, job.ID)
				if job.State == slurm.Running && names(job.Nodes, n.Name) && before != nil && !s.restored {
					require.Equal(s.r, before.Resources, after.Resources, "%s is resized under job %s", n.Name, job.ID)
				}
			}
			for _, r := range s.observed.Reservations {
				require.False(s.r, after == nil && !r.AllNodes && names(r.Nodes, n.Name), "%s is dropped under %s", n.Name, r.Name)
			}
			require.False(s.r, after == nil && (len(n.Partitions) > 0 || s.claimants(n.Name) > 0 && s.member(n.Name).Instance == "first"), "%s is dropped", n.Name)
		}
		for _, p := range s.observed.Partitions {
			if partitionIn(plan.Layout, p.Name) != nil {
				continue
			}
			require.Contains(s.r, []slurm.PartitionState{slurm.PartitionDrain, slurm.PartitionInactive}, p.State, "%s is dropped while open", p.Name)
			require.Nil(s.r, find(s.observed.Jobs, func(j slurm.Job) bool { return slices.Contains(j.Partitions, p.Name) }), "%s is dropped", p.Name)
			require.Nil(s.r, find(s.observed.Reservations, func(r slurm.Reservation) bool { return r.Partition == p.Name }), "%s is dropped", p.Name)
		}
	})
}

func TestPlanWithoutAnObservationCommandsAndDropsNothing(t *testing.T) {
	everyPlan(t, func(s *story, _ membership.Result) {
		plan := membership.Plan(s.desired, membership.Observed{Defined: s.observed.Defined}, s.ledger, s.now)
		require.Empty(s.r, plan.Steps)
		for _, n := range s.observed.Defined.Nodes {
			require.NotNil(s.r, nodeIn(plan.Layout, n.Name), n.Name)
		}
		for _, p := range s.observed.Defined.Partitions {
			require.NotNil(s.r, partitionIn(plan.Layout, p.Name), p.Name)
		}
	})
}

func TestEveryLayoutCanBeLoaded(t *testing.T) {
	everyPlan(t, func(s *story, plan membership.Result) {
		owners := map[string]string{}
		for _, n := range plan.Layout.Nodes {
			for _, key := range []string{"name " + n.Name, "hostname " + n.Hostname, "address " + n.Address} {
				require.True(s.r, owners[key] == "" || key == "address 127.0.0.1" || s.restored, "%s and %s share the %s", owners[key], n.Name, key)
				owners[key] = n.Name
			}
		}
		defaults := 0
		for _, p := range plan.Layout.Partitions {
			if p.Default {
				defaults++
			}
			for _, name := range p.Nodes {
				require.NotNil(s.r, nodeIn(plan.Layout, name), "partition %s names %s", p.Name, name)
			}
		}
		require.LessOrEqual(s.r, defaults, 1)
	})
}

func TestContradictionsAreReported(t *testing.T) {
	everyPlan(t, func(s *story, plan membership.Result) {
		reported := func(subjects ...string) bool {
			return slices.ContainsFunc(plan.SetAside, func(c membership.Contradiction) bool {
				return slices.Contains(subjects, c.Subject) && c.Problem != "" && c.Remedy != ""
			})
		}
		d := s.desired
		specs := map[string]int{}
		for _, p := range d.Partitions {
			specs[p.Name]++
			require.True(s.r, specs[p.Name] == 1 || reported(p.Name), "two partitions are named %s", p.Name)
		}
		inOrder := func(m membership.Member) bool {
			return s.claimants(m.Name) == 1 && !slices.Contains(d.UndecidedNodes, m.Name) && specs[m.Partition] == 1 && !slices.Contains(d.UndecidedPartitions, m.Partition)
		}
		for i, m := range d.Members {
			require.True(s.r, s.claimants(m.Name) == 1 || slices.ContainsFunc(plan.SetAside, func(c membership.Contradiction) bool {
				return strings.Contains(c.Problem, "name "+m.Name+" belongs")
			}), "two members are named %s", m.Name)
			if s.claimants(m.Name) > 1 || !s.observed.Known || !d.Complete || slices.Contains(d.UndecidedNodes, m.Name) {
				continue
			}
			require.True(s.r, specs[m.Partition] > 0 || slices.Contains(d.UndecidedPartitions, m.Partition) || reported(m.Name), "%s has no partition", m.Name)
			for _, other := range d.Members[:i] {
				clash := other.Address == m.Address && inOrder(m) && inOrder(other)
				require.True(s.r, !clash || reported(m.Name, other.Name), "%s and %s have one address", m.Name, other.Name)
			}
		}
	})
}

func TestPlansComeToRestAndThenReachWhatIsWanted(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		s := tell(r, func(*story, membership.Result) {})
		s.settle()
		require.Equal(r, s.observed.LayoutID, s.plan().Layout.ID())
		require.Empty(r, s.last.Steps)

		// Every contradiction and obstacle ends.
		members := s.desired.Members
		s.desired = membership.Desired{Complete: true}
		for _, m := range members {
			if s.member(m.Name) == nil {
				s.join(member(m.Name, 100+slices.Index(nodeNames, m.Name)))
			}
		}
		s.observed.Jobs = nil
		s.observed.Reservations = nil
		s.observed.Nodes = slices.DeleteFunc(s.observed.Nodes, func(n slurm.Node) bool { return s.status(n.Name).Phase == membership.PhaseForeign })
		for i := range s.observed.Nodes {
			n := &s.observed.Nodes[i]
			n.Unrecognised = false
			n.Flags &= slurm.FlagDrain
			// A node's own check lifts a drain that it has set.
			if cause, _ := membership.CauseOf(n.Reason); cause == membership.CauseHealth {
				n.Flags = 0
			}
			s.ledger.SetMaintenance(n.Name, false, "")
		}
		s.wait(100 * time.Hour)

		require.Empty(r, s.last.SetAside)
		require.Len(r, s.observed.Nodes, len(s.desired.Members))
		require.Len(r, s.observed.Partitions, len(s.desired.Partitions))
		for _, m := range s.desired.Members {
			require.Equal(r, m.Definition, s.defined(m.Name).Definition)
			require.Equal(r, []string{m.Partition}, s.node(m.Name).Partitions)
			require.True(r, strings.HasPrefix(cmp.Or(s.held(m.Name), operatorsWords), operatorsWords), "%s stays out: %s", m.Name, s.held(m.Name))
		}
	})
}
