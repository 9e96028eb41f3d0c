package slurmtest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// SaveInterval is the least time between two saves. A change that comes sooner is answered at once, and saved later.
	SaveInterval = 5 * time.Second
	// BytesPerJob is the least that each job's record adds to job_state.
	BytesPerJob = 1024

	// checkpointInterval is how often slurmctld saves everything, changed or not.
	checkpointInterval = 5 * time.Minute

	jobStateFile         = "job_state"
	nodeStateFile        = "node_state"
	reservationStateFile = "resv_state"
)

// saves is how far the files in StateSaveLocation lag behind slurmctld's memory.
type saves struct {
	// jobsDue and nodesDue ask for a save. Reservations are saved with the nodes.
	jobsDue, nodesDue bool
	last, checkpoint  time.Time
	// newest holds what was last written to each file. unsaved holds why memory has moved on since, if it has.
	newest  map[string][]byte
	unsaved map[string]Cause
	// alarm is when the clock is to wake the cluster for a save.
	alarm time.Time
}

// alarmClock is a clock that can call back. With one, a late save reaches the disk on time, and not
// only when the cluster is next used.
type alarmClock interface {
	AfterFunc(time.Duration, func()) (cancel func())
}

// saveIfDue does the work of slurmctld's state-saving thread.
func (c *Cluster) saveIfDue() {
	s := &c.saves
	if c.due(s.checkpoint) {
		s.checkpoint = c.now.Add(checkpointInterval)
		c.due(s.checkpoint)
		s.jobsDue = true
		s.nodesDue = true
	}
	if !s.jobsDue && !s.nodesDue {
		return
	}
	at := s.last.Add(SaveInterval)
	if c.due(at) {
		c.save()
		return
	}
	if clock, rings := c.clock.(alarmClock); rings && !s.alarm.Equal(at) && at.After(c.clock.Now()) {
		s.alarm = at
		clock.AfterFunc(at.Sub(c.clock.Now()), c.CatchUp)
	}
}

// scheduleSave asks for the files that a command of scontrol has changed.
func (c *Cluster) scheduleSave(call *call) {
	settings := settingsOf(call.words)
	switch {
	case call.word(0) == "reconfigure", call.word(0) == "update" && settings["partitionname"] != "":
	case settings["nodename"] != "", settings["reservationname"] != "", call.word(0) == "reboot":
		c.saves.nodesDue = true
	default:
		c.saves.jobsDue = true
	}
}

// saveAll is what slurmctld does before it exits or reconfigures. It goes on whether or not that works.
func (c *Cluster) saveAll() {
	c.saves.jobsDue = true
	c.saves.nodesDue = true
	c.save()
}

func (c *Cluster) save() {
	s := &c.saves
	if s.jobsDue {
		c.writeState(jobStateFile, c.encodeJobs())
	}
	if s.nodesDue {
		c.writeState(nodeStateFile, c.encodeNodes())
		c.writeState(reservationStateFile, c.encodeReservations())
	}
	s.jobsDue = false
	s.nodesDue = false
	s.last = c.now
}

// abandonSaves drops the pending saves of a slurmctld that ends without making them.
func (c *Cluster) abandonSaves(cause Cause) {
	s := &c.saves
	for file, due := range map[string]bool{jobStateFile: s.jobsDue, nodeStateFile: s.nodesDue, reservationStateFile: s.nodesDue} {
		if due {
			s.unsaved[file] = cmp.Or(s.unsaved[file], cause)
		}
	}
	s.jobsDue = false
	s.nodesDue = false
}

// diesOfSIGTERM reports a slurmctld that has started threads before it blocked the signal. A reconfigure
// hands the blocked signals down. In real Slurm it is a race, which the simulator always loses.
func (c *Cluster) diesOfSIGTERM() bool {
	return !c.reconfigured && c.options.Version.DiesOnSIGTERM()
}

// writeState replaces a file of the state. Like Slurm it does not try again, and only logs a failure.
func (c *Cluster) writeState(file string, data []byte) {
	name := c.config.stateDir() + "/" + file
	if err := c.replaceFile(name, data); err != nil {
		c.saves.unsaved[file] = SaveFailed
		if c.since(24, 11) {
			c.log(fmt.Sprintf("error: Can't save state, error writing file %s.new: %s", name, strerror(err)))
		} else {
			c.log(fmt.Sprintf("error: Error writing file %s.new, %s", name, strerror(err)))
		}
		return
	}
	c.saves.newest[file] = data
	delete(c.saves.unsaved, file)
}

// replaceFile needs room for the new file beside the last two.
func (c *Cluster) replaceFile(name string, data []byte) error {
	disk := c.controller.spec.FS
	// A file system in memory would make the folder.
	if _, err := disk.Stat(c.config.stateDir()); err != nil {
		return err
	}
	if err := afero.WriteFile(disk, name+".new", data, 0o600); err != nil {
		_ = disk.Remove(name + ".new")
		return err
	}
	_ = disk.Remove(name + ".old")
	_ = disk.Rename(name, name+".old")
	if err := disk.Rename(name+".new", name); err != nil {
		return err
	}
	return disk.Chtimes(name, c.now, c.now)
}

// strerror words an error as the C library does.
func strerror(err error) string {
	var inPath *fs.PathError
	if errors.As(err, &inPath) {
		err = inPath.Err
	}
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}

func encodeState[State jobState | []savedNode | []savedReservation](state State) []byte {
	data, _ := json.Marshal(state) // Strings, numbers and times do not fail.
	return data
}

// savedNode is what survives of a node when slurmctld starts. The rest comes from slurm.conf and from slurmd.
type savedNode struct {
	Name                          string
	Down, Drain, Fail             bool      `json:",omitzero"`
	RebootRequested, RebootIssued bool      `json:",omitzero"`
	Reason, ReasonUser, Comment   string    `json:",omitzero"`
	ReasonTime                    time.Time `json:",omitzero"`
}

func (c *Cluster) encodeNodes() []byte {
	nodes := make([]savedNode, len(c.nodes))
	for i, n := range c.nodes {
		nodes[i] = savedNode{
			Name: n.name, Down: n.down, Drain: n.drain, Fail: n.fail, RebootRequested: n.rebootRequested, RebootIssued: n.rebootIssued,
			Reason: n.shownReason, ReasonUser: n.reasonUser, Comment: n.comment, ReasonTime: n.reasonTime,
		}
	}
	return encodeState(nodes)
}

type savedReservation struct {
	Name, Partition string
	Users, Accounts string `json:",omitzero"`
	Nodes           []string
	Start, End      time.Time
	AllNodes        bool
}

func (c *Cluster) encodeReservations() []byte {
	reservations := make([]savedReservation, len(c.reservations))
	for i, r := range c.reservations {
		reservations[i] = savedReservation{
			Name: r.name, Partition: r.partition, Users: r.users, Accounts: r.accounts,
			Nodes: namesOf(r.nodes), Start: r.start, End: r.end, AllNodes: r.allNodes,
		}
	}
	return encodeState(reservations)
}

// jobStateMagic starts job_state. Slurm's header goes on with a protocol version, the time and the next job id.
const (
	jobStateMagic      = "\x00\x00\x00\x11PROTOCOL_VERSION\x00"
	jobStateHeaderSize = len(jobStateMagic) + 2 + 8 + 4
	protocolVersion    = 42 << 8
)

// jobState is what follows the header, in a form of the simulator's own.
type jobState struct {
	NextID uint32
	Jobs   []savedJob
}

type savedJob struct {
	Request       request
	Number, Array uint32
	Tasks         []int
	Components    []uint32

	State           slurm.JobState
	Reason, Held    string
	Stranded        bool
	Restarts        int
	MemoryPerCPU    int64
	Partition       string
	Nodes, Clearing []allocatedNode

	EligibleAt, StartedAt, StoppedAt, ExitAt time.Time
	Left                                     time.Duration

	Association int       `json:",omitzero"`
	RecordedAt  time.Time `json:",omitzero"`
}

// allocatedNode is a node as a job's record knows it.
type allocatedNode struct {
	Name, Address  string
	CPUs           int
	Topology, Gres string
}

// hardware is what slurmctld compares with slurm.conf, to find a job whose node has changed.
func (a allocatedNode) hardware() hardware {
	return hardware{cpus: a.CPUs, topology: a.Topology, gres: a.Gres}
}

func allocationOf(nodes []*node) (allocation []allocatedNode) {
	for _, n := range nodes {
		allocation = append(allocation, allocatedNode{Name: n.name, Address: n.address, CPUs: n.cpus, Topology: n.topology, Gres: n.gres})
	}
	return allocation
}

func (c *Cluster) encodeJobs() []byte {
	state := jobState{NextID: c.nextID, Jobs: make([]savedJob, len(c.jobs))}
	for i, j := range c.jobs {
		state.Jobs[i] = savedJob{
			Request: j.request, Number: j.number, Array: j.array, Tasks: j.tasks,
			State: j.state, Reason: j.reason, Held: j.held, Stranded: j.stranded, Restarts: j.restarts, MemoryPerCPU: j.memoryPerCPU,
			Partition: j.partition, Nodes: allocationOf(j.nodes), Clearing: allocationOf(j.completing),
			EligibleAt: j.eligibleAt, StartedAt: j.startedAt, StoppedAt: j.stoppedAt, ExitAt: j.exitAt, Left: j.left,
			Association: j.association, RecordedAt: j.recordedAt,
		}
		for _, component := range j.components {
			state.Jobs[i].Components = append(state.Jobs[i].Components, component.number)
		}
	}
	size := max(c.options.JobStateBytes, BytesPerJob*len(c.jobs))
	data := append(make([]byte, 0, size), jobStateMagic...)
	data = binary.BigEndian.AppendUint16(data, protocolVersion)
	data = binary.BigEndian.AppendUint64(data, uint64(c.now.Unix()))
	data = binary.BigEndian.AppendUint32(data, c.nextID)
	data = append(data, encodeState(state)...)
	return append(data, bytes.Repeat([]byte{' '}, max(size-len(data), 0))...)
}
