package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// ErrSlurmdSilent means that the node's slurmd could not be reached. A slurmd that refuses the request is not silent.
var ErrSlurmdSilent = errors.New("slurmd did not answer")

// ErrSlurmdStopped is the kind of [ErrSlurmdSilent] in which the machine is up, so its jobs may be running.
var ErrSlurmdStopped = fmt.Errorf("%w", ErrSlurmdSilent)

const (
	probeTimeout = 10 * time.Second
	// probeNode stands for the node in the slurm.conf of a probe.
	probeNode = "probed"
)

var connectFailures = []string{
	"Connection refused", "Connection timed out", "No route to host", "Network is unreachable", "Host is down",
	"Communication connection failure", "Socket timed out",
}

// SlurmdStatus is what a node's slurmd says that it runs.
type SlurmdStatus struct {
	// BatchJobs holds the jobs whose scripts run there.
	BatchJobs []uint32
	// OtherSteps counts the steps of srun. An extern step runs nothing of its own, and is left out.
	OtherSteps int
}

// Prober asks nodes' slurmds directly, from a machine that can sign requests.
//
// `scontrol show slurmd` asks the node that has this machine's hostname, or in some builds the one in
// SLURMD_NODENAME. So each probe gets a slurm.conf with one node, which is both, at the address to ask.
type Prober struct {
	Host host.Host
	// Hostname is this machine's. Globals has the cluster's settings. Keys that are not slurm.conf's are ignored.
	Hostname string
	Globals  slurmconf.Params
	// Dir holds each probe's slurm.conf while it runs.
	Dir string
}

// Probe asks one node. It is safe to ask several at once.
func (p Prober) Probe(ctx context.Context, node Node) (SlurmdStatus, error) {
	status, err := p.probe(ctx, node)
	return status, cannot("ask the slurmd of "+node.Name, err)
}

func (p Prober) probe(ctx context.Context, node Node) (SlurmdStatus, error) {
	if err := checkName("node", node.Name); err != nil {
		return SlurmdStatus{}, err
	}
	conf, err := p.conf(node)
	if err != nil {
		return SlurmdStatus{}, err
	}
	path := p.Dir + "/probe-" + node.Name + ".conf"
	if _, err := p.Host.WriteFile(host.File{Path: path, Data: []byte(conf), Mode: 0o600}); err != nil {
		return SlurmdStatus{}, err
	}
	defer func() { _, _ = p.Host.RemoveFile(path) }()

	client := NewClient(p.Host, WithConfigFile(path))
	client.env = append(client.env, "SLURMD_NODENAME="+probeNode)
	out, err := client.run(ctx, probeTimeout, "scontrol", "show", "slurmd")
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return SlurmdStatus{}, ErrSlurmdSilent
	case err != nil:
		return SlurmdStatus{}, err
	case out.ExitCode == 0:
		return parseSlurmdStatus(string(out.Stdout), node.Name)
	case !couldNotConnect(string(out.Stderr)):
		return SlurmdStatus{}, failure("scontrol", out)
	case strings.Contains(string(out.Stderr), "Connection refused"):
		return SlurmdStatus{}, fmt.Errorf("%w: %s", ErrSlurmdStopped, complaint(out))
	}
	return SlurmdStatus{}, fmt.Errorf("%w: %s", ErrSlurmdSilent, complaint(out))
}

func (p Prober) conf(node Node) (string, error) {
	known := slices.DeleteFunc(slices.Clone(p.Globals), func(param slurmconf.Param) bool {
		_, known := slurmconf.Global.Canonical(param.Key)
		return !known
	})
	globals, err := known.Lines()
	if err != nil {
		return "", err
	}
	shortName, _, _ := strings.Cut(p.Hostname, ".")
	line, err := slurmconf.Params{{Key: "NodeName", Value: probeNode}, {Key: "NodeHostname", Value: shortName}, {Key: "NodeAddr", Value: node.Address}}.Line()
	return globals + line + "\n", err
}

// couldNotConnect is false for a failure to sign the request, which also ends in "Connection refused".
func couldNotConnect(stderr string) bool {
	says := func(phrase string) bool { return strings.Contains(stderr, phrase) }
	return slices.ContainsFunc(connectFailures, says) && !says(notAuthenticated) && !says("sack")
}

func parseSlurmdStatus(text, node string) (SlurmdStatus, error) {
	values := parseValues(text)
	steps := values["active steps"]
	switch name := values["hostname"]; {
	case name == "" || steps == "":
		return SlurmdStatus{}, badOutput("no Hostname or Active Steps", text)
	case name != node:
		return SlurmdStatus{}, fmt.Errorf("%w: %.80q has its address", ErrSlurmdSilent, name)
	case steps == "NONE":
		return SlurmdStatus{}, nil
	}
	var status SlurmdStatus
	for step := range strings.SplitSeq(steps, ", ") {
		job, kind, _ := strings.Cut(step, ".")
		number, err := strconv.ParseUint(job, 10, 32)
		switch {
		case err != nil:
			return SlurmdStatus{}, badOutput("no job id in a step", step)
		case kind == "" || kind == "batch":
			status.BatchJobs = append(status.BatchJobs, uint32(number))
		case kind != "extern":
			status.OtherSteps++
		}
	}
	return status, nil
}
