package slurmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func (c *Cluster) show(call *call) host.Output {
	switch what := strings.TrimSuffix(call.word(1), "s"); {
	case what == "node":
		return c.showNodes(call)
	case what == "partition" && !call.has("--json"):
		return c.showPartitions()
	case what == "reservation" && call.has("--json"):
		return c.showReservations()
	case what == "reservation" && call.has("--oneliner"):
		return c.showReservationLines()
	case what == "assoc_mgr":
		return c.showAssocMgr(call)
	case what == "config":
		return c.showConfig(call)
	}
	return call.unsupported()
}

// timeText writes a time as SLURM_TIME_FORMAT asks, if that is %s.
func (c *call) timeText(t time.Time) string {
	switch {
	case t.IsZero():
		return "None"
	case slices.Contains(c.Env, "SLURM_TIME_FORMAT=%s"):
		return strconv.FormatInt(t.Unix(), 10)
	}
	return t.Local().Format("2006-01-02T15:04:05")
}

func orNull(text string) string { return cmp.Or(text, "(null)") }

func (c *Cluster) showNodes(call *call) host.Output {
	nodes := c.nodes
	if name := call.word(2); name != "" {
		nodes, _ = c.nodesNamed(name)
		if len(nodes) == 0 && !call.has("--json") {
			return host.Output{Stdout: []byte("Node " + name + " not found\n"), ExitCode: 1}
		}
	}
	switch {
	case call.has("--json"):
		return c.showJSONNodes(nodes)
	case len(nodes) == 0:
		return printed("No nodes in the system\n")
	}
	next := "\n   "
	end := "\n\n"
	if call.has("--oneliner") {
		next = " "
		end = "\n"
	}
	var out bytes.Buffer
	out.Grow(400 * len(nodes))
	write := func(parts ...string) {
		for _, part := range parts {
			out.WriteString(part)
		}
	}
	for _, n := range nodes {
		view := c.viewNode(n)
		cpus, memory := n.used()
		write("NodeName=", n.name, " CoresPerSocket=1 ", next, "CPUAlloc=", strconv.Itoa(cpus), " CPUEfctv=", strconv.Itoa(n.cpus), " CPUTot=", strconv.Itoa(n.cpus), " CPULoad=0.00",
			next, "Gres=", orNull(n.gres), next, "NodeAddr=", n.address, " NodeHostName=", n.hostname, " ")
		if view.SlurmdVersion != "" {
			write("Version=", view.SlurmdVersion)
		}
		write(next, "RealMemory=", strconv.FormatInt(n.memory, 10), " AllocMem=", strconv.FormatInt(memory, 10), next, "State=", view.StateText, " TmpDisk=0")
		if len(n.partitions) > 0 {
			write(next, "Partitions=", strings.Join(n.partitions, ","), " ")
		}
		write(next, "BootTime=", call.timeText(view.BootTime), " SlurmdStartTime=", call.timeText(view.SlurmdStartTime))
		write(next, "CfgTRES=cpu=", strconv.Itoa(n.cpus))
		for i, line := range strings.FieldsFunc(view.Reason, func(r rune) bool { return r == '\n' }) {
			if i == 0 {
				write(next, "Reason=", line, " [", view.ReasonUser, "@", call.timeText(view.ReasonTime), "]")
			} else {
				write(next, "       ", line)
			}
		}
		if n.comment != "" {
			write(next, "Comment=", n.comment)
		}
		write(end)
	}
	return host.Output{Stdout: out.Bytes()}
}

type jsonTime struct {
	Set    bool  `json:"set"`
	Number int64 `json:"number"`
}

func toJSONTime(t time.Time) jsonTime { return jsonTime{Set: true, Number: max(t.Unix(), 0)} }

type jsonNode struct {
	Name            string   `json:"name"`
	Hostname        string   `json:"hostname"`
	Address         string   `json:"address"`
	State           []string `json:"state"`
	Reason          string   `json:"reason"`
	ReasonUser      string   `json:"reason_set_by_user"`
	ReasonTime      jsonTime `json:"reason_changed_at"`
	Comment         string   `json:"comment"`
	Partitions      []string `json:"partitions"`
	CPUs            int      `json:"cpus"`
	RealMemory      int64    `json:"real_memory"`
	Gres            string   `json:"gres"`
	Version         string   `json:"version"`
	BootTime        jsonTime `json:"boot_time"`
	SlurmdStartTime jsonTime `json:"slurmd_start_time"`
}

func (c *Cluster) showJSONNodes(nodes []*node) host.Output {
	records := make([]jsonNode, len(nodes))
	for i, n := range nodes {
		view := c.viewNode(n)
		records[i] = jsonNode{
			Name: n.name, Hostname: n.hostname, Address: n.address, State: strings.Split(view.StateText, "+"),
			Reason: view.Reason, ReasonUser: view.ReasonUser, ReasonTime: toJSONTime(view.ReasonTime), Comment: n.comment,
			Partitions: n.partitions, CPUs: n.cpus, RealMemory: n.memory, Gres: n.gres, Version: view.SlurmdVersion,
			BootTime: toJSONTime(view.BootTime), SlurmdStartTime: toJSONTime(view.SlurmdStartTime),
		}
	}
	return printedJSON("nodes", records)
}

type jsonReservation struct {
	Name      string   `json:"name"`
	Nodes     string   `json:"node_list"`
	Partition string   `json:"partition"`
	EndTime   jsonTime `json:"end_time"`
	Flags     []string `json:"flags"`
	Users     string   `json:"users"`
	Accounts  string   `json:"accounts"`
}

func (c *Cluster) showReservations() host.Output {
	records := make([]jsonReservation, len(c.reservations))
	for i, r := range c.reservations {
		records[i] = jsonReservation{Name: r.name, Nodes: r.view().Nodes, Partition: r.partition, EndTime: toJSONTime(r.end), Users: r.users, Accounts: r.accounts}
		if r.allNodes && r.partition != "" {
			records[i].Flags = []string{"PART_NODES"}
		} else if r.allNodes {
			records[i].Flags = []string{"ALL_NODES"}
		}
	}
	return printedJSON("reservations", records)
}

func (c *Cluster) showReservationLines() host.Output {
	var text strings.Builder
	for _, r := range c.reservations {
		text.WriteString("ReservationName=" + r.name + " StartTime=0 Users=" + r.users + " Accounts=" + r.accounts + "\n")
	}
	return printed(text.String())
}

func printedJSON[Record any](key string, records []Record) host.Output {
	list, _ := json.Marshal(records) // Strings and numbers do not fail.
	return printed(`{"` + key + `":` + string(list) + `,"errors":[],"warnings":[]}` + "\n")
}

func (c *Cluster) showPartitions() (out host.Output) {
	if len(c.partitions) == 0 {
		return printed("No partitions in the system\n")
	}
	for _, p := range c.partitions {
		isDefault := "NO"
		if p.isDefault {
			isDefault = "YES"
		}
		out.Stdout = fmt.Appendf(out.Stdout, "PartitionName=%s\n   AllocNodes=ALL Default=%s QoS=N/A\n   DefaultTime=%s\n   Nodes=%s\n   State=%s TotalNodes=%d\n\n",
			p.name, isDefault, cmp.Or(p.defaultText, "NONE"), orNull(p.view().Nodes), p.state, len(p.nodes))
	}
	return out
}

func (c *Cluster) showConfig(call *call) host.Output {
	var out bytes.Buffer
	line := func(key, value string) { out.WriteString(key + " = " + value + "\n") }
	line("BOOT_TIME", call.timeText(c.started))
	line("SLURM_VERSION", c.options.Version.String())
	line("NEXT_JOB_ID", strconv.Itoa(int(c.nextFreeID())))
	line("FirstJobId", strconv.Itoa(int(c.config.firstJobID)))
	line("MaxJobId", strconv.Itoa(int(c.config.maxJobID)))
	line("BatchStartTimeout", "10 sec")
	line("MinJobAge", strconv.Itoa(int(c.config.minJobAge.Seconds()))+" sec")
	line("SlurmdTimeout", strconv.Itoa(int(c.config.slurmdTimeout.Seconds()))+" sec")
	for _, param := range c.config.globals {
		if key, _ := slurmconf.Global.Canonical(param.Key); !slices.Contains([]string{"FirstJobId", "MaxJobId", "MinJobAge", "SlurmdTimeout"}, key) {
			line(key, param.Value)
		}
	}
	return host.Output{Stdout: out.Bytes()}
}
