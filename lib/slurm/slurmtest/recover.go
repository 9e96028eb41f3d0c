package slurmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/slurm"
)

// stateFile is one file of the state, as a starting slurmctld finds it.
type stateFile[State any] struct {
	state State
	data  []byte
	// stale is why the file differs from what the last slurmctld had in memory, or "" if it does not.
	stale Cause
}

// foundState is the content of StateSaveLocation.
type foundState struct {
	jobs         stateFile[jobState]
	nodes        stateFile[[]savedNode]
	reservations stateFile[[]savedReservation]
}

// read falls back on the file's last version, and takes one that is missing for empty.
func (f *stateFile[State]) read(c *Cluster, disk afero.Fs, dir, file string) error {
	f.data, _ = afero.ReadFile(disk, dir+"/"+file)
	if len(f.data) == 0 {
		f.data, _ = afero.ReadFile(disk, dir+"/"+file+".old")
	}
	f.stale = c.saves.unsaved[file]
	if !bytes.Equal(f.data, c.saves.newest[file]) {
		f.stale = StateLost
	}
	if f.stale == "" || len(f.data) == 0 {
		return nil
	}
	records := f.data
	if bytes.HasPrefix(records, []byte(jobStateMagic)) {
		records = records[min(jobStateHeaderSize, len(records)):]
	}
	if json.Unmarshal(records, &f.state) != nil {
		return fmt.Errorf("Can not recover %s, incompatible version, start with '-i' to ignore this", strings.ReplaceAll(file, "_", " ")) //nolint:staticcheck // Slurm's words.
	}
	return nil
}

// findState reads the state. The error is slurmctld's fatal line.
func (c *Cluster) findState(m *Machine, conf *config) (found foundState, err error) {
	disk := m.spec.FS
	dir := conf.stateDir()
	name := strings.ToLower(conf.globals.Get("ClusterName"))
	if saved, err := afero.ReadFile(disk, dir+"/clustername"); err != nil {
		_ = disk.MkdirAll(dir, 0o755)
		_ = afero.WriteFile(disk, dir+"/clustername", []byte(name+"\n"), 0o600)
	} else if old, _, _ := strings.Cut(strings.TrimSpace(string(saved)), "|"); old != name {
		return found, fmt.Errorf("CLUSTER NAME MISMATCH: slurmctld has been started with %q, but its state has %q", name, old)
	}
	err = cmp.Or(
		found.jobs.read(c, disk, dir, jobStateFile),
		found.nodes.read(c, disk, dir, nodeStateFile),
		found.reservations.read(c, disk, dir, reservationStateFile))
	return found, err
}

// recoverState puts what the files say in place of what the last slurmctld had in memory.
func (c *Cluster) recoverState(found foundState) {
	if found.nodes.stale != "" {
		c.recoverNodes(found.nodes.state)
	}
	if found.reservations.stale != "" {
		c.recoverReservations(found.reservations.state)
	}
	if found.jobs.stale != "" {
		before := c.jobs
		c.recoverJobs(found.jobs.state)
		c.reportLosses(before, found.jobs.stale)
		c.lastLoss = found.jobs.stale
	}
	c.nextID = max(c.nextID, c.config.firstJobID)
	c.saves = saves{
		checkpoint: c.now.Add(checkpointInterval),
		newest:     map[string][]byte{jobStateFile: found.jobs.data, nodeStateFile: found.nodes.data, reservationStateFile: found.reservations.data},
		unsaved:    map[string]Cause{},
	}
	c.syncScripts()
}

// recoverNode returns the node of a name. One that the last slurmctld lacked is added, so that it is
// dropped like any other if slurm.conf lacks it too.
func (c *Cluster) recoverNode(line nodeLine) *node {
	n := c.nodeByName[line.name]
	if n == nil {
		n = &node{nodeLine: line, unknown: true}
		c.nodes = append(c.nodes, n)
		c.nodeByName[line.name] = n
	}
	return n
}

func (c *Cluster) recoverPartition(name string) {
	if name != "" && c.partition(name) == nil {
		c.partitions = append(c.partitions, &partition{name: name})
	}
}

func (c *Cluster) recoverNodes(saved []savedNode) {
	for _, n := range c.nodes {
		*n = node{nodeLine: n.nodeLine, unknown: true, jobs: n.jobs, completing: n.completing, lastResponse: c.now}
	}
	for _, s := range saved {
		n := c.recoverNode(nodeLine{name: s.Name})
		n.unknown = !s.Down
		n.down = s.Down
		n.drain = s.Drain
		n.fail = s.Fail
		n.rebootRequested = s.RebootRequested
		n.rebootIssued = s.RebootIssued
		n.comment = s.Comment
		n.setReason(s.Reason, s.ReasonUser, s.ReasonTime)
	}
}

func (c *Cluster) recoverReservations(saved []savedReservation) {
	c.reservations = nil
	for _, s := range saved {
		r := &reservation{name: s.Name, partition: s.Partition, users: s.Users, accounts: s.Accounts, start: s.Start, end: s.End, allNodes: s.AllNodes}
		for _, name := range s.Nodes {
			r.nodes = append(r.nodes, c.recoverNode(nodeLine{name: name}))
		}
		c.recoverPartition(s.Partition)
		c.reservations = append(c.reservations, r)
	}
}

func (c *Cluster) recoverJobs(saved jobState) {
	for _, n := range c.nodes {
		n.jobs = nil
		n.completing = 0
	}
	c.nextID = saved.NextID
	c.jobs = nil
	byNumber := map[uint32]*job{}
	for _, s := range saved.Jobs {
		c.highestID = max(c.highestID, s.Number)
		c.submissions = max(c.submissions, s.Request.Submission)
		byNumber[s.Number] = c.recoverJob(s)
		c.jobs = append(c.jobs, byNumber[s.Number])
	}
	for _, s := range saved.Jobs {
		for _, number := range s.Components {
			byNumber[s.Number].components = append(byNumber[s.Number].components, byNumber[number])
		}
	}
}

func (c *Cluster) recoverJob(s savedJob) *job {
	j := &job{
		request: s.Request, number: s.Number, array: s.Array, tasks: s.Tasks,
		state: s.State, reason: s.Reason, held: s.Held, stranded: s.Stranded, restarts: s.Restarts, memoryPerCPU: s.MemoryPerCPU,
		partition: s.Partition, nodes: c.recoverAllocation(s.Nodes), completing: c.recoverAllocation(s.Clearing),
		eligibleAt: s.EligibleAt, startedAt: s.StartedAt, stoppedAt: s.StoppedAt, exitAt: s.ExitAt, left: s.Left,
		association: s.Association, recordedAt: s.RecordedAt, chargedAt: c.now,
	}
	for _, name := range j.Asked {
		c.recoverPartition(name)
	}
	for _, name := range j.Required {
		c.recoverNode(nodeLine{name: name})
	}
	for _, n := range j.completing {
		n.completing++
	}
	for i, n := range j.nodes {
		// A machine that this cluster never had runs nothing.
		j.machines = append(j.machines, cmp.Or(c.machines[s.Nodes[i].Address], &Machine{}))
		if j.live() {
			n.jobs = append(n.jobs, j)
			n.hardware = s.Nodes[i].hardware()
			n.unknown = false
		}
	}
	// The process knows better when it exits.
	if j.live() {
		j.exitAt = cmp.Or(j.machines[0].steps[j.number], j.exitAt)
	}
	return j
}

func (c *Cluster) recoverAllocation(allocation []allocatedNode) (nodes []*node) {
	for _, a := range allocation {
		nodes = append(nodes, c.recoverNode(nodeLine{name: a.Name, address: a.Address}))
	}
	return nodes
}

// evictFromDownNodes is for a node_state that is newer than job_state.
func (c *Cluster) evictFromDownNodes() {
	for _, n := range c.nodes {
		if !n.down {
			continue
		}
		for _, j := range slices.Clone(n.jobs) {
			c.evictJob(j, cmp.Or(j.staleBy, NodeSetDown), n)
		}
	}
}

// work is one job, or one task of an array, whichever record holds it and whatever id it has.
type work struct {
	submission int64
	task       int
}

func (j *job) works() []work {
	if j.tasks == nil {
		return []work{{submission: j.Submission}}
	}
	works := make([]work, len(j.tasks))
	for i, task := range j.tasks {
		works[i] = work{j.Submission, task}
	}
	return works
}

func (j *job) idOf(w work) string {
	if j.array == 0 {
		return j.id()
	}
	return fmt.Sprintf("%d_%d", j.array, w.task)
}

// reportLosses compares the jobs that the last slurmctld had with those that its successor has found.
func (c *Cluster) reportLosses(before []*job, cause Cause) {
	recovered := map[work]*job{}
	for _, j := range c.jobs {
		j.staleBy = cause
		for _, w := range j.works() {
			recovered[w] = j
		}
	}
	unfinished := map[work]bool{}
	for _, j := range slices.DeleteFunc(before, (*job).finished) {
		for _, w := range j.works() {
			unfinished[w] = true
			switch found := recovered[w]; {
			case found == nil || found.finished():
				c.emit(Killed, j.idOf(w), cause, namesOf(j.nodes)...)
			case j.live() && (found.state == slurm.Pending || found.restarts != j.restarts):
				c.emit(Requeued, j.idOf(w), cause, namesOf(j.nodes)...)
			case j.live():
				found.staleBy = j.staleBy
			}
		}
	}
	for _, j := range c.jobs {
		for _, w := range j.works() {
			if !j.finished() && !unfinished[w] {
				c.emit(Revived, j.idOf(w), cause)
			}
		}
	}
}
