package slurmtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// runLocally ends the calls that never get as far as slurmctld.
func (c *Cluster) runLocally(call *call) (out host.Output, done bool) {
	if complaint := c.configure(call); complaint != "" {
		return refused(complaint), true
	}
	switch {
	case call.Name != "scontrol":
	case call.word(0) == "listjobs":
		return c.listJobs(call), true
	case call.word(0) == "listpids":
		return listPIDs(call), true
	case call.word(0) == "show" && call.word(1) == "slurmd":
		return c.showSlurmd(call), true
	case call.word(0) == "show" && call.word(1) == "hostnames":
		names, err := hostlist.Expand(call.word(2))
		if err != nil {
			return refused("Invalid hostlist: " + call.word(2)), true
		}
		return printed(strings.Join(names, "\n") + "\n"), true
	}
	return out, false
}

// configure is how every client begins: it reads slurm.conf, from the disk or from slurmd.
func (c *Cluster) configure(call *call) (complaint string) {
	given := optionOf(call.Env, "SLURM_CONF")
	conf, err := c.readConfig(call.machine.spec.FS, cmp.Or(given, confPath))
	call.conf = conf
	switch {
	case err == nil && conf.unreadable != nil:
		err = conf.unreadable
	case err == nil, given == "" && call.machine.slurmd != nil:
		return ""
	case given == "":
		return call.Name + ": fatal: Could not establish a configuration source"
	case strings.Contains(given, "/conf-cache/") && call.machine.lastNode != "":
		return ""
	}
	return fmt.Sprintf("%s: error: %v\n%[1]s: fatal: Unable to process configuration file", call.Name, err)
}

func (c *Cluster) listJobs(call *call) host.Output {
	if !c.since(24, 11) {
		return refused("invalid keyword: listjobs")
	}
	if !call.has("--json") {
		return call.unsupported()
	}
	var jobs []string
	for _, step := range call.machine.stepsOf(call.word(1)) {
		jobs = append(jobs, fmt.Sprintf(`{"job_id":%d}`, step.Job))
	}
	return printed(`{"jobs":[` + strings.Join(jobs, ",") + `],"errors":[],"warnings":[]}` + "\n")
}

func listPIDs(call *call) host.Output {
	steps := call.machine.stepsOf(call.word(2))
	if len(steps) == 0 {
		return refused("No job steps exist on this node.")
	}
	out := printed("PID      JOBID    STEPID   LOCALID GLOBALID\n")
	for i, step := range steps {
		out.Stdout = fmt.Appendf(out.Stdout, "%-8d %-8d batch    0       0       \n", 1000+i, step.Job)
	}
	return out
}

// showSlurmd asks the node that has the machine's hostname in the caller's slurm.conf.
func (c *Cluster) showSlurmd(call *call) host.Output {
	m := call.machine
	if call.conf != nil {
		if at := slices.IndexFunc(call.conf.nodes, func(line nodeLine) bool { return line.hostname == m.spec.Hostname }); at >= 0 {
			m = c.machines[call.conf.nodes[at].address]
		}
	}
	switch {
	case m == nil || m.bootTime.IsZero() || !call.machine.reaches(m):
		return refused("slurm_load_slurmd_status: No route to host")
	case m.slurmd == nil:
		return refused("slurm_load_slurmd_status: Connection refused")
	case !m.slurmd.keys.agrees(c.readKeys(call.machine)):
		return refused("slurm_load_slurmd_status: " + notAuthenticated)
	}
	var steps []string
	for _, step := range m.Steps() {
		steps = append(steps, fmt.Sprint(step.Job))
	}
	return printed(fmt.Sprintf("Active Steps             = %s\nHostname                 = %s\n", cmp.Or(strings.Join(steps, ", "), "NONE"), m.slurmd.node))
}
