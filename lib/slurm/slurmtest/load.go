package slurmtest

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// selfRetryDelay is how long after a reconfigure slurmctld looks again at jobs in BadConstraints.
const selfRetryDelay = 30 * time.Second

type partition struct {
	name         string
	state        slurm.PartitionState
	isDefault    bool
	memoryPerCPU int64
	defaultTime  time.Duration
	defaultText  string
	nodes        []*node
}

func (p *partition) accepts() bool {
	return p.state == slurm.PartitionUp || p.state == slurm.PartitionDown
}
func (p *partition) starts() bool {
	return p.state == slurm.PartitionUp || p.state == slurm.PartitionDrain
}

func (c *Cluster) partition(name string) *partition {
	for _, p := range c.partitions {
		if p.name == name {
			return p
		}
	}
	return nil
}

func (c *Cluster) startController(m *Machine) error {
	conf, err := c.readConfig(m.spec.FS, confPath)
	if err != nil {
		return err
	}
	if c.controller == m {
		c.saveAll()
	}
	if err := cmp.Or(conf.unreadable, conf.unusable, checkHost(m, conf), c.checkPartitionQOS(conf)); err != nil {
		appendLine(m.spec.FS, conf.globals.Get("SlurmctldLogFile"), c.now.Format("[2006-01-02T15:04:05.000]")+" fatal: "+err.Error())
		c.stalled = c.controller == m && (c.stalled || c.options.Version.StallsAfterRefusal())
		return err
	}
	if c.controller != m && conf.indexOf(m) > 0 {
		c.standbys = append(c.standbys, &standby{machine: m, config: conf, keys: c.readKeys(m), heard: c.now, look: c.now})
		return nil
	}
	return c.takeControl(m, conf, c.readKeys(m))
}

func (c *Cluster) takeControl(m *Machine, conf *config, keys keySet) error {
	reconfigure := c.controller == m
	if !reconfigure && c.controller != nil {
		c.depose(m, keys)
	}
	found, err := c.findState(m, conf)
	if err != nil {
		return err
	}
	c.controller = m
	c.options.Version = cmp.Or(m.release, c.firstVersion)
	c.config = conf
	c.keys = keys
	// A simulated boot takes no time, but no real one ends in the second in which slurmctld last started.
	if rebooted := m.boots != c.startedInBoot; rebooted && c.now.Unix() == c.started.Unix() {
		c.started = c.now.Add(time.Second)
	} else {
		c.started = c.now
	}
	c.startedInBoot = m.boots
	c.reconfigured = reconfigure
	c.stalled = false
	c.beat = c.now
	c.retryAt = c.now.Add(selfRetryDelay)
	c.recoverState(found)
	c.loadPartitions(c.loadNodes())
	c.evictFromDownNodes()
	c.loadAssociations()
	c.chargeAt = c.now
	if reconfigure {
		c.restartSlurmds()
	}
	for _, n := range c.nodes {
		c.restartTimers(n)
	}
	if len(found.jobs.data) == 0 {
		c.saveAll()
	}
	return nil
}

func checkHost(m *Machine, conf *config) error {
	if conf.indexOf(m) < 0 {
		return fmt.Errorf("this host (%s) is not a valid controller", m.spec.Hostname)
	}
	return nil
}

// checkPartitionQOS fails as slurmctld does, which minds a missing QOS only while it enforces QOS.
func (c *Cluster) checkPartitionQOS(conf *config) error {
	for _, line := range conf.partitions {
		if line.qos != "" && conf.accounting && conf.enforce.QOS && c.Database().tables[slurmdb.QOSID(line.qos)] == nil {
			return fmt.Errorf("Partition %s has an invalid qos (%s), please check your configuration", line.name, line.qos) //nolint:staticcheck // Slurm's words.
		}
	}
	return nil
}

func appendLine(fs afero.Fs, name, line string) {
	if name == "" {
		return
	}
	_ = fs.MkdirAll(path.Dir(name), 0o755)
	if file, err := fs.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString(line + "\n")
		_ = file.Close()
	}
}

// loadNodes keeps the state of the nodes that stay, and returns the others.
func (c *Cluster) loadNodes() (removed []*node) {
	before := c.nodes
	byName := c.nodeByName
	c.nodes = make([]*node, len(c.config.nodes))
	c.nodeByName = make(map[string]*node, len(c.config.nodes))
	for i, line := range c.config.nodes {
		n := byName[line.name]
		if n == nil {
			n = &node{nodeLine: line, unknown: true}
		}
		changed := n.hardware != line.hardware
		n.nodeLine = line
		n.partitions = nil
		c.nodes[i] = n
		c.nodeByName[line.name] = n
		if changed {
			c.evict(n, HardwareChanged)
		}
		if line.state == "DOWN" || line.state == "DRAIN" {
			n.down = n.down || line.state == "DOWN"
			n.drain = n.drain || line.state == "DRAIN"
			n.setReason(line.reason, slurmUser, c.now)
		}
	}
	return slices.DeleteFunc(before, func(n *node) bool { return c.nodeByName[n.name] != nil })
}

func (c *Cluster) loadPartitions(removedNodes []*node) {
	before := c.partitions
	c.partitions = nil
	for _, line := range c.config.partitions {
		p := &partition{name: line.name, state: line.state, isDefault: line.isDefault, memoryPerCPU: cmp.Or(line.memoryPerCPU, c.config.memoryPerCPU)}
		p.defaultTime = line.defaultTime
		p.defaultText = line.defaultText
		for _, other := range c.partitions {
			other.isDefault = other.isDefault && !p.isDefault
		}
		c.partitions = append(c.partitions, p)
		c.setMembers(p, line.nodes)
	}
	for _, p := range before {
		if c.partition(p.name) == nil {
			c.dropPartition(p.name)
		}
	}
	c.refillReservations()
	for _, n := range removedNodes {
		c.dropNode(n)
	}
}

func (c *Cluster) setMembers(p *partition, names []string) {
	for _, n := range p.nodes {
		n.partitions = slices.DeleteFunc(slices.Clone(n.partitions), func(name string) bool { return name == p.name })
	}
	p.nodes = nil
	if slices.Contains(names, "ALL") {
		names = namesOf(c.nodes)
	}
	for _, name := range names {
		if n := c.nodeByName[name]; n != nil && !slices.Contains(n.partitions, p.name) {
			p.nodes = append(p.nodes, n)
			n.partitions = append(n.partitions, p.name)
		}
	}
}

func (c *Cluster) dropPartition(name string) {
	for _, j := range c.jobs {
		switch {
		case !slices.Contains(j.Asked, name):
		case j.finished():
			if slices.Contains(j.shownPartitions(), name) {
				c.emit(Orphaned, j.id(), PartitionRemoved, name)
			}
		case c.since(25, 11) && len(j.Asked) > 1 && j.partition != name:
			j.Asked = slices.DeleteFunc(slices.Clone(j.Asked), func(asked string) bool { return asked == name })
		default:
			c.kill(j, slurm.NodeFail, PartitionRemoved, name)
		}
	}
	c.reservations = slices.DeleteFunc(c.reservations, func(r *reservation) bool {
		if r.partition == name {
			c.emit(Orphaned, r.name, PartitionRemoved, name)
		}
		return r.partition == name
	})
}

func (c *Cluster) dropNode(n *node) {
	for _, j := range c.jobs {
		// A submission that was refused is no job.
		if j.finished() && j.state != slurm.Failed && (slices.Contains(j.nodes, n) || slices.Contains(j.Required, n.name)) {
			c.emit(Orphaned, j.id(), NodeRemoved, n.name)
		}
	}
	n.down = true
	c.evict(n, NodeRemoved)
	for _, j := range c.jobs {
		if !j.finished() && slices.Contains(j.Required, n.name) {
			c.kill(j, slurm.NodeFail, NodeRemoved, n.name)
		}
	}
	c.reservations = slices.DeleteFunc(c.reservations, func(r *reservation) bool {
		if at := slices.Index(r.nodes, n); at >= 0 {
			c.emit(Orphaned, r.name, NodeRemoved, n.name)
			r.nodes = slices.Delete(r.nodes, at, at+1)
		}
		return len(r.nodes) == 0 && !r.allNodes
	})
}

// restartSlurmds is what a reconfigure does to each slurmd that it reaches. One whose node has left
// the file is not told, and runs on.
func (c *Cluster) restartSlurmds() {
	for _, n := range c.nodes {
		m := c.machines[n.address]
		if m == nil || m.slurmd == nil || !c.connected(m, m.slurmd.keys) {
			continue
		}
		daemon := *m.slurmd
		daemon.keys = c.readKeys(m)
		daemon.started = c.now
		daemon.release = cmp.Or(m.release, c.firstVersion)
		if c.identify(m, &daemon) == nil {
			_ = c.cacheConf(m)
			m.slurmd = &daemon
			m.lastNode = daemon.node
		}
	}
}

// log adds a line to the log of the slurmctld that is in control.
func (c *Cluster) log(text string) {
	if c.controller != nil {
		appendLine(c.controller.spec.FS, c.config.globals.Get("SlurmctldLogFile"), c.now.Format("[2006-01-02T15:04:05.000] ")+text)
	}
}
