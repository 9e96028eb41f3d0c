package slurmtest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

// standby is a slurmctld that stands by.
type standby struct {
	machine *Machine
	config  *config
	keys    keySet
	// heard is when a controller before it last answered, and look when it next asks.
	heard, look time.Time
	// lastBeat is the heartbeat that it read at its last look.
	lastBeat int64
}

func (conf *config) stateDir() string {
	return cmp.Or(conf.globals.Get("StateSaveLocation"), "/var/spool")
}

// hosts lists the names of the controllers.
func (conf *config) hosts() (names []string) {
	for _, param := range conf.globals {
		if param.Is("SlurmctldHost") {
			name, _, _ := strings.Cut(param.Value, "(")
			names = append(names, name)
		}
	}
	return names
}

func (conf *config) indexOf(m *Machine) int { return slices.Index(conf.hosts(), m.spec.Hostname) }

func (conf *config) controllerTimeout() time.Duration {
	seconds, _ := strconv.Atoi(cmp.Or(conf.globals.Get("SlurmctldTimeout"), "120"))
	return time.Duration(seconds) * time.Second
}

// up reports that a slurmctld is in control, and can answer.
func (c *Cluster) up() bool { return c.controller != nil && !c.controller.paused }

func (m *Machine) reaches(other *Machine) bool {
	return m == other || !m.isolated && !other.isolated && m.severed != other && other.severed != m
}

// Sever cuts the network between this machine and one other. nil restores it.
func (m *Machine) Sever(other *Machine) { m.cluster.change(func() { m.severed = other }) }

// PauseSlurmctld stops the daemon as SIGSTOP does, or lets it go on.
func (m *Machine) PauseSlurmctld(paused bool) { m.cluster.change(func() { m.paused = paused }) }

// ReachesController reports whether a slurmctld is in control, and would get a request from this machine.
func (m *Machine) ReachesController() bool {
	m.cluster.CatchUp()
	return m.cluster.up() && m.reaches(m.cluster.controller)
}

// Listens reports whether a connection from another machine to slurmctld's port here is accepted.
func (m *Machine) Listens(from *Machine) bool {
	m.cluster.CatchUp()
	return from.reaches(m) && (m.cluster.controller == m || m.standsBy())
}

func (m *Machine) standsBy() bool {
	return slices.ContainsFunc(m.cluster.standbys, func(b *standby) bool { return b.machine == m })
}

// InControl returns the machine whose slurmctld is in control, or nil.
func (c *Cluster) InControl() *Machine {
	c.CatchUp()
	return c.controller
}

// answers reports whether the slurmctld on a machine answers a ping that is signed with these keys.
func (c *Cluster) answers(m, from *Machine, keys keySet) bool {
	if m == c.controller {
		return c.connected(from, keys)
	}
	return slices.ContainsFunc(c.standbys, func(b *standby) bool { return b.machine == m && from.reaches(m) && keys.agrees(b.keys) })
}

func (c *Cluster) answersAs(hostname string, from *Machine, keys keySet) bool {
	for _, m := range c.machines {
		if m.spec.Hostname == hostname && c.answers(m, from, keys) {
			return true
		}
	}
	return false
}

// failOver writes the heartbeat, and has each standby check whether it should take over.
func (c *Cluster) failOver() {
	if c.up() && c.config.hasStandby && c.due(c.beat) {
		c.beat = c.now.Add(min(c.config.controllerTimeout()/4, 30*time.Second))
		c.due(c.beat)
		beat := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(c.now.Unix())), uint64(c.config.indexOf(c.controller)))
		if exists, _ := afero.DirExists(c.controller.spec.FS, c.config.stateDir()); exists {
			_ = afero.WriteFile(c.controller.spec.FS, c.config.stateDir()+"/heartbeat", beat, 0o600)
		}
	}
	for _, b := range slices.Clone(c.standbys) {
		if !c.due(b.look) {
			continue
		}
		b.look = c.now.Add(b.config.controllerTimeout() / 3)
		c.due(b.look)
		if !c.isAbandoned(b) {
			continue
		}
		// It reads slurm.conf again as it takes over, but not its keys.
		if conf, err := c.readConfig(b.machine.spec.FS, confPath); err == nil && cmp.Or(conf.unreadable, conf.unusable) == nil {
			c.standbys = slices.DeleteFunc(c.standbys, func(other *standby) bool { return other == b })
			_ = c.takeControl(b.machine, conf, b.keys)
			c.due(c.beat.Add(time.Second))
		}
	}
}

// isAbandoned reports that for a whole timeout, no controller before a standby has answered or written the heartbeat.
func (c *Cluster) isAbandoned(b *standby) bool {
	for _, hostname := range b.config.hosts()[:b.config.indexOf(b.machine)] {
		if c.answersAs(hostname, b.machine, b.keys) {
			b.heard = c.now
			return false
		}
	}
	var beat int64
	if data, _ := afero.ReadFile(b.machine.spec.FS, b.config.stateDir()+"/heartbeat"); len(data) >= 8 {
		beat = int64(binary.BigEndian.Uint64(data))
	}
	unchanged := beat != 0 && beat == b.lastBeat
	b.lastBeat = beat
	return unchanged && c.now.Unix()-max(beat, b.heard.Unix()) > int64(b.config.controllerTimeout().Seconds())
}

// depose takes control from the slurmctld that has it. If it cannot be reached, it runs on beside its successor.
func (c *Cluster) depose(successor *Machine, keys keySet) {
	old := c.controller
	switch {
	case old.paused:
		c.abandonSaves(KilledUnsaved)
	case !c.answers(old, successor, keys):
		c.abandonSaves(TwoInControl)
		c.emit(Killed, "any", TwoInControl, old.spec.Hostname, successor.spec.Hostname)
	default:
		c.saveAll()
		if c.config.indexOf(old) > 0 {
			c.standbys = append(c.standbys, &standby{machine: old, config: c.config, keys: c.keys, heard: c.now, look: c.now})
		}
	}
}

// ping prints a line for each controller in the caller's slurm.conf.
func (c *Cluster) ping(call *call) (out host.Output) {
	out.ExitCode = 1
	for i, hostname := range call.conf.hosts() {
		role := "backup"
		state := "DOWN"
		if i == 0 {
			role = "primary"
		}
		if c.answersAs(hostname, call.machine, c.readKeys(call.machine)) {
			state = "UP"
			out.ExitCode = 0
		}
		out.Stdout = fmt.Appendf(out.Stdout, "Slurmctld(%s) at %s is %s\n", role, hostname, state)
	}
	return out
}
