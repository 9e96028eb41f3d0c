package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Machine is the controller itself.
type Machine struct {
	Hostname, Address, SlurmVersion string
	// Key is the file of authentication keys.
	Key host.File
}

// Options is what has been asked for, as it was typed.
type Options struct {
	ClusterName, SlurmConf, Cgroup string
	HealthInterval                 int
	// Partitions gives each compute application's partition-config.
	Partitions map[string]string
	// Accounting is the address of slurmdbd. KeepAccounting is set if one is related but has given none.
	Accounting     string
	KeepAccounting bool
}

// Inputs is all that [Resolve] goes by.
type Inputs struct {
	Machine
	Options
	Disk  Disk
	Usage Usage
	// InContainer says of each compute unit's node whether it is in a container.
	InContainer map[string]bool
	// OlderNodes is set if one runs an earlier release of Slurm than the controller.
	OlderNodes bool
}

// Settings is the options that can take effect now.
type Settings struct {
	// Problems holds a status for each option that cannot.
	Problems []juju.Status

	host   host.Host
	in     Inputs
	values values
	record record
	// trial names the options that slurmctld has yet to accept. More of them wait if postponed is set.
	trial     []string
	postponed bool
}

// change is an option whose text differs from the last good one.
type change struct {
	option string
	apply  func(v *values) error
}

// Resolve judges the options. It writes nothing that lasts.
func Resolve(ctx context.Context, h host.Host, in Inputs) (*Settings, error) {
	known, err := recordFile.Load(h)
	if err != nil {
		return nil, err
	}
	if inputs := digest(fmt.Sprint(in.Options, in.SlurmVersion)); known.Inputs != inputs {
		known.Inputs, known.Refused, known.Careful = inputs, nil, false
	}
	s := &Settings{host: h, in: in, record: known}
	s.values = values{HealthInterval: 120, Container: in.Disk.globals.Get("ProctrackType") == trackByParent}
	if known.Good != nil {
		s.values = *known.Good
	}
	if err := s.resolveName(); err != nil {
		return nil, err
	}
	s.resolveTracking()
	if interval := in.HealthInterval; interval < 0 || interval > math.MaxUint16-2 {
		s.problem(juju.Blocked("health-check-interval: must be from 0 to %d seconds", math.MaxUint16-2))
	} else {
		s.values.HealthInterval = interval
	}
	for _, c := range s.changes(ctx) {
		s.try(c)
	}
	return s, nil
}

func (s *Settings) problem(status juju.Status) { s.Problems = append(s.Problems, status) }

func (s *Settings) refuse(option, message string) {
	if s.record.Refused == nil {
		s.record.Refused = map[string]string{}
	}
	s.record.Refused[option] = message
}

func (s *Settings) try(c change) {
	if s.record.Refused[c.option] == "" {
		if s.record.Careful && len(s.trial) > 0 {
			s.postponed = true
			return
		}
		next := s.values
		next.Partitions = maps.Clone(next.Partitions)
		err := c.apply(&next)
		if errors.Is(err, settings.ErrUnchecked) {
			s.problem(juju.Waiting("%v", err))
			return
		}
		if err == nil {
			if next.chosenTracking() != s.values.chosenTracking() {
				next.Container = s.withoutCgroups(next)
			}
			if why := s.unsafe(next); why != "" {
				s.problem(juju.Blocked("%s: %s", c.option, why))
				return
			}
			s.values, s.trial = next, append(s.trial, c.option)
			return
		}
		s.refuse(c.option, err.Error())
	}
	s.problem(juju.Blocked("%s (its last good value stays in force)", s.record.Refused[c.option]))
}

func (s *Settings) changes(ctx context.Context) (changes []change) {
	in, reader := s.in, settings.Reader{Host: s.host}
	if in.Accounting != s.values.Accounting && !in.KeepAccounting {
		if err := s.checkAccounting(ctx, in.Accounting); err != nil {
			s.problem(juju.Waiting("%v", err))
		} else {
			changes = append(changes, change{"the slurmdbd relation", func(v *values) error {
				v.Accounting = in.Accounting
				return nil
			}})
		}
	}
	if in.SlurmConf != s.values.SlurmConf.Text {
		changes = append(changes, change{"slurm-conf-parameters", func(v *values) (err error) {
			if v.SlurmConf.Value, err = reader.SlurmConf(ctx, in.SlurmConf); err != nil {
				return err
			}
			v.SlurmConf.Text = in.SlurmConf
			return prefixed("slurm-conf-parameters", s.checkSlurmConf(ctx, *v))
		}})
	}
	if in.Cgroup != s.values.Cgroup.Text {
		changes = append(changes, change{"cgroup-parameters", func(v *values) (err error) {
			v.Cgroup.Text = in.Cgroup
			v.Cgroup.Value, err = reader.Cgroup(ctx, in.Cgroup)
			return err
		}})
	}
	return append(changes, s.partitionChanges(ctx)...)
}

func (s *Settings) partitionChanges(ctx context.Context) (changes []change) {
	known := map[string]typed[membership.PartitionSpec]{}
	for name, partition := range s.values.Partitions {
		_, related := s.in.Partitions[name]
		if related || slices.ContainsFunc(s.in.Disk.Layout.Partitions, func(p membership.LayoutPartition) bool { return p.Name == name }) {
			known[name] = partition
		}
	}
	s.values.Partitions = known
	for _, name := range slices.Sorted(maps.Keys(s.in.Partitions)) {
		text := s.in.Partitions[name]
		if last := known[name]; text == last.Text {
			known[name] = last
			continue
		}
		changes = append(changes, change{name + "'s partition-config", func(v *values) error {
			spec, err := settings.Reader{Host: s.host}.Partition(ctx, name, text)
			if err == nil {
				err = prefixed("partition-config", s.checkPartition(ctx, spec))
			}
			v.Partitions[name] = typed[membership.PartitionSpec]{Text: text, Value: spec}
			if err != nil {
				return fmt.Errorf("%s's %w", name, err)
			}
			return nil
		}})
	}
	return changes
}

func prefixed(option string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", option, err)
}

// Partition returns what is in force for a compute application.
func (s *Settings) Partition(application string) membership.PartitionSpec {
	partition, accepted := s.values.Partitions[application]
	spec := partition.Value
	spec.Name = application
	if !accepted {
		// With no good value yet, the default would lift whatever limits the bad one was meant to set.
		spec.State = slurm.PartitionInactive
	}
	return spec
}

// SitePartitions returns those that slurm-conf-parameters lays over the nodes.
func (s *Settings) SitePartitions() []membership.PartitionSpec {
	return s.values.SlurmConf.Value.Partitions
}

// resolveName lets the name change only while nothing carries it.
func (s *Settings) resolveName() error {
	saved, _ := s.host.ReadFile(clusterNamePath)
	onDisk, _, _ := strings.Cut(strings.TrimSpace(string(saved)), "|")
	current := cmp.Or(s.values.ClusterName, onDisk)
	name, err := settings.ClusterName(s.in.ClusterName)
	switch {
	case err != nil && current == "":
		return juju.Blocked("%v", err)
	case err != nil:
		s.problem(juju.Blocked("%v", err))
		name = current
	case current != "" && name != current && (!s.in.Usage.blank() || s.values.Accounting != ""):
		s.problem(juju.Blocked("cluster-name: cannot change once the cluster has nodes, jobs or accounting; set it back to %s", current))
		name = current
	}
	s.values.ClusterName = name
	return nil
}
