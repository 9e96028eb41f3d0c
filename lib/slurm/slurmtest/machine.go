package slurmtest

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/slurm"
)

const confPath = "/etc/slurm/slurm.conf"

// MachineSpec describes a machine.
type MachineSpec struct {
	// FS holds slurm.conf, the keys and slurmctld's state. The default is an empty disk.
	FS                afero.Fs
	Hostname, Address string
	CPUs              int
	// RealMemory is in MiB.
	RealMemory int64
}

// Machine is a machine with Slurm's programs on it. Its daemons run only when told to.
type Machine struct {
	cluster  *Cluster
	spec     MachineSpec
	isolated bool
	// severed is a machine that this one cannot reach. paused is set while its slurmctld has had SIGSTOP.
	severed *Machine
	paused  bool
	// lacksSackSocket is set while the machine's clients cannot have their requests signed.
	lacksSackSocket bool
	// release is that of the installed packages, or zero for [Options.Version].
	release  slurm.Version
	boots    int
	bootTime time.Time
	slurmd   *slurmd
	// lastNode is the name under which slurmd last ran, and left a copy of slurm.conf.
	lastNode string
	// steps holds when the processes of each job exit, or zero for never.
	steps map[uint32]time.Time
}

// slurmd is one run of the daemon; a reconfigure makes another.
type slurmd struct {
	node string
	// named is set if the node's name was given with -N, rather than found by the hostname.
	named   bool
	keys    keySet
	started time.Time
	release slurm.Version
}

// AddMachine adds a machine, which takes the address from any other that has it.
func (c *Cluster) AddMachine(spec MachineSpec) *Machine {
	m := &Machine{cluster: c, bootTime: c.clock.Now(), steps: map[uint32]time.Time{}}
	if spec.FS == nil {
		spec.FS = afero.NewMemMapFs()
	}
	m.SetSpec(spec)
	return m
}

// Spec returns the machine's description.
func (m *Machine) Spec() MachineSpec { return m.spec }

// SetSpec changes the machine. slurmd reports new hardware when it next starts.
func (m *Machine) SetSpec(spec MachineSpec) {
	m.cluster.change(func() {
		if m.cluster.machines[m.spec.Address] == m {
			delete(m.cluster.machines, m.spec.Address)
		}
		m.spec = spec
		m.cluster.machines[spec.Address] = m
	})
}

// SetRelease installs another version of Slurm. A slurmd reports it once it has started again, and the
// cluster behaves as that version once this machine's slurmctld next takes control.
func (m *Machine) SetRelease(version slurm.Version) { m.release = version }

// Isolate cuts the machine off from the network, or connects it again. Its jobs run on.
func (m *Machine) Isolate(isolated bool) { m.cluster.change(func() { m.isolated = isolated }) }

// PowerOff ends the machine's daemons and jobs, and tells nobody. Starting a daemon boots it again.
func (m *Machine) PowerOff() {
	m.KillSlurmctld()
	m.cluster.change(func() {
		m.slurmd = nil
		m.bootTime = time.Time{}
		m.boots++
		clear(m.steps)
	})
}

// StartSlurmctld starts slurmctld, or has it read its files again. The error is its fatal line, and
// one that was running then carries on. Either way slurmctld then has only the jobs that
// are in StateSaveLocation.
func (m *Machine) StartSlurmctld() (err error) {
	m.cluster.change(func() { err = m.cluster.startController(m) })
	return err
}

// StopSlurmctld sends SIGTERM to slurmctld if it runs here, which saves its state if it can. Jobs run on.
func (m *Machine) StopSlurmctld() {
	c := m.cluster
	m.endSlurmctld(func() {
		if c.diesOfSIGTERM() {
			c.abandonSaves(StoppedUnsaved)
		} else {
			c.saveAll()
		}
	})
}

// KillSlurmctld is [Machine.StopSlurmctld] with SIGKILL, which loses what has not been saved.
func (m *Machine) KillSlurmctld() { m.endSlurmctld(func() { m.cluster.abandonSaves(KilledUnsaved) }) }

// RemoveSackSocket makes every request from this machine fail to authenticate, until its slurmctld is stopped.
// A refused reconfigure does that on 25.11.2.
func (m *Machine) RemoveSackSocket() { m.lacksSackSocket = true }

func (m *Machine) endSlurmctld(lastAct func()) {
	c := m.cluster
	c.change(func() {
		if c.controller == m {
			lastAct()
			c.controller = nil
		}
		m.paused = false
		m.lacksSackSocket = false
		c.standbys = slices.DeleteFunc(c.standbys, func(b *standby) bool { return b.machine == m })
	})
}

// StartSlurmd starts a configless slurmd, or has it read its keys again. Of its arguments,
// "-N NAME" and "--conf-server HOST:PORT" count, and with "-G" it only fetches slurm.conf. The error is its fatal line.
func (m *Machine) StartSlurmd(args ...string) (err error) {
	c := m.cluster
	c.change(func() {
		daemon := &slurmd{node: optionOf(args, "-N"), keys: c.readKeys(m), started: c.now, release: cmp.Or(m.release, c.firstVersion)}
		daemon.named = daemon.node != ""
		servers := optionOf(args, "--conf-server")
		isController := func(server string) bool {
			address, _, _ := net.SplitHostPort(server)
			return address == c.controller.spec.Address
		}
		if !c.connected(m, daemon.keys) || servers != "" && !slices.ContainsFunc(strings.Split(servers, ","), isController) {
			why := noContact
			if c.connected(m, c.keys) && !daemon.keys.agrees(c.keys) {
				why = notAuthenticated
			}
			err = errors.New("failed to fetch remote configs: " + why)
			return
		}
		err = c.identify(m, daemon)
		if err == nil && slices.Contains(args, "-G") {
			err = c.cacheConf(m)
		} else if err == nil {
			_ = c.cacheConf(m)
			c.registerElsewhere(m, daemon)
			m.slurmd = daemon
			m.lastNode = daemon.node
			if m.bootTime.IsZero() {
				m.bootTime = c.now
			}
		}
	})
	return err
}

const cachedConf = "/var/lib/slurm/slurmd/conf-cache/slurm.conf"

// cacheConf writes the copy of slurm.conf that a slurmd has fetched or been sent.
func (c *Cluster) cacheConf(m *Machine) error {
	_ = m.spec.FS.MkdirAll(path.Dir(cachedConf), 0o755)
	return afero.WriteFile(m.spec.FS, cachedConf, []byte(c.config.text), 0o644)
}

// registerElsewhere handles a slurmd that registers as a node which Slurm has at another address. Slurm ends
// the node's jobs that this machine does not report.
func (c *Cluster) registerElsewhere(m *Machine, daemon *slurmd) {
	n := c.nodeByName[daemon.node]
	if n.address != m.spec.Address && slices.ContainsFunc(n.jobs, func(j *job) bool { return !slices.Contains(j.machines, m) }) {
		c.evict(n, WrongMachine)
	}
}

// StopSlurmd stops slurmd. Jobs run on.
func (m *Machine) StopSlurmd() { m.cluster.change(func() { m.slurmd = nil }) }

// NodeName returns the name under which slurmd runs here, or "" if it does not.
func (m *Machine) NodeName() string {
	if m.slurmd == nil {
		return ""
	}
	return m.slurmd.node
}

// identify finds a slurmd's node in the configuration.
func (c *Cluster) identify(m *Machine, daemon *slurmd) error {
	if !daemon.named {
		daemon.node = c.config.nodeOfHost[m.spec.Hostname]
	}
	if c.nodeByName[daemon.node] == nil {
		return errors.New("Unable to determine this slurmd's NodeName") //nolint:staticcheck // Slurm's words.
	}
	return nil
}

// connected reports whether a daemon with these keys and slurmctld can talk.
func (c *Cluster) connected(m *Machine, keys keySet) bool {
	return c.up() && m.reaches(c.controller) && keys.agrees(c.keys)
}

// machineOf returns the machine that answers for a node, or nil.
func (c *Cluster) machineOf(n *node) *Machine {
	m := c.machines[n.address]
	if m == nil || m.slurmd == nil || m.slurmd.node != n.name || !c.connected(m, m.slurmd.keys) {
		return nil
	}
	return m
}

// Step is a job's slurmstepd on one machine.
type Step struct {
	Job uint32
	// Exited is set once the job's own processes have ended. The step stays until slurmctld knows.
	Exited bool
}

// Steps returns the machine's steps, by job.
func (m *Machine) Steps() []Step {
	c := m.cluster
	c.CatchUp()
	var steps []Step
	for _, id := range slices.Sorted(maps.Keys(m.steps)) {
		step := Step{Job: id, Exited: !m.steps[id].IsZero() && !m.steps[id].After(c.now)}
		awaited := func(j *job) bool { return j.number == id && j.live() && slices.Contains(j.machines, m) }
		if step.Exited && c.connected(m, c.keys) && !slices.ContainsFunc(c.jobs, awaited) {
			delete(m.steps, id)
		} else {
			steps = append(steps, step)
		}
	}
	return steps
}

// stepsOf returns the steps of the named node. Like scontrol, it finds none under a wrong name.
func (m *Machine) stepsOf(node string) []Step {
	if node != m.lastNode {
		return nil
	}
	return m.Steps()
}
