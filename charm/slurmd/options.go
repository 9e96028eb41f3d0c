package slurmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	sharedhold "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hardware"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/logins"
	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// config is the application's config, as typed.
type config struct {
	PartitionConfig    string `juju:"partition-config"`
	DefaultNodeState   string `juju:"default-node-state"`
	DefaultNodeReason  string `juju:"default-node-reason"`
	DrainTimeout       string `juju:"drain-timeout"`
	IdleMemoryCheck    string `juju:"idle-memory-check"`
	HealthCheckCommand string `juju:"health-check-command"`
	HealthDrainLimit   string `juju:"health-drain-limit"`
	NodeMetadata       string `juju:"node-metadata"`
	PackageSource      string `juju:"package-source"`
	NodeName           string `juju:"node-name"`
	NodeConfig         string `juju:"node-config"`
	GresConfig         string `juju:"gres-config"`
	Partition          bool   `juju:"partition"`
	SSHAccess          string `juju:"ssh-access"`
	SSHAdminGroups     string `juju:"ssh-admin-groups"`
}

// lastGood holds the texts that stand in for bad options. An empty one means the default.
type lastGood struct {
	DrainTimeout       string `juju:"v1-drain-timeout"`
	IdleMemoryCheck    string `juju:"v1-idle-memory-check"`
	HealthCheckCommand string `juju:"v1-health-check-command"`
	HealthDrainLimit   string `juju:"v1-health-drain-limit"`
	NodeMetadata       string `juju:"v1-node-metadata"`
	SSHAccess          string `juju:"v1-ssh-access"`
	SSHAdminGroups     string `juju:"v1-ssh-admin-groups"`
}

// options is the config that is in force.
type options struct {
	partition      slurmd.Partition
	startInService bool
	drainTimeout   time.Duration
	checks         health.Settings
	// commandMissing is set if the site asks for a check and has never given one that can run.
	commandMissing bool
	metadata       health.Metadata
	packageSource  string
	hardware       hardware.Options
	logins         logins.Options
}

// readOptions sets p.options, and updates the last good values. Of several bad options, the status shows the first here.
func (p *pass) readOptions(given config) {
	good := &p.state.lastGood
	memoryCheck := accept(p, given.IdleMemoryCheck, &good.IdleMemoryCheck, oneOf("idle-memory-check", "auto", "on", "off"))
	command := accept(p, given.HealthCheckCommand, &good.HealthCheckCommand, health.ParseCommand)
	drainLimit := accept(p, given.HealthDrainLimit, &good.HealthDrainLimit, health.ParseDrainLimit)
	sshAccess := accept(p, given.SSHAccess, &good.SSHAccess, oneOf("ssh-access", "any", "jobs"))
	// A bad default-node-state falls back to "down", and never to an earlier "idle".
	newNodeState := accept(p, given.DefaultNodeState, new(string), oneOf("default-node-state", "down", "idle"))
	drainTimeout := accept(p, given.DrainTimeout, &good.DrainTimeout, sharedhold.ParseTimeout)
	metadata := accept(p, given.NodeMetadata, &good.NodeMetadata, health.ParseMetadata)
	adminGroups := accept(p, given.SSHAdminGroups, &good.SSHAdminGroups, logins.ParseGroups)

	// A container may see its host's memory.
	checksMemory := memoryCheck == "on" || memoryCheck == "auto" && !machine.IsContainer(p.host)
	p.options = options{
		partition: slurmd.Partition{
			Config:           given.PartitionConfig,
			NewNodeReason:    slurm.CleanReason(given.DefaultNodeReason),
			HealthDrainLimit: drainLimit,
			None:             !given.Partition,
			AdoptsLogins:     sshAccess == "jobs",
		},
		startInService: newNodeState == "idle",
		drainTimeout:   drainTimeout,
		checks:         health.Settings{Memory: checksMemory, Command: command},
		commandMissing: len(command) == 0 && typed.Trim(given.HealthCheckCommand) != "",
		metadata:       metadata,
		packageSource:  given.PackageSource,
		hardware:       hardware.Options{NodeConfig: given.NodeConfig, GresConfig: given.GresConfig},
		logins:         logins.Options{RequireJob: sshAccess == "jobs", AdminGroups: adminGroups},
	}
}

// accept parses an option, and stores its text in good. A bad value is reported, and the last good one stays in force.
func accept[T any](p *pass, text string, good *string, parse func(string) (T, error)) T {
	inForce, err := lastgood.Recall(*good, parse).Offer(text, parse)
	*good = inForce.Text
	if err != nil {
		p.statuses.Add(juju.Blocked("%v", err))
	}
	return inForce.Value
}

// oneOf returns a parser for one of some words, the first of which is the default.
func oneOf(option string, words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		word := cmp.Or(strings.ToLower(typed.Trim(text)), words[0])
		if !slices.Contains(words, word) {
			return "", fmt.Errorf("%s: %.40q must be one of %s", option, text, strings.Join(words, ", "))
		}
		return word, nil
	}
}
