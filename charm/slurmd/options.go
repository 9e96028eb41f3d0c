package slurmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/logins"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	defaultHealthDrainLimit = "100%"
	mostCommandBytes        = 16 << 10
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
	// nodeConfig and gresConfig are as typed, since only the hardware shows whether they are good.
	nodeConfig, gresConfig string
	adminGroups            []string
}

func (w *worker) readOptions(typed config) {
	good := &w.state.lastGood
	memory := accept(w, typed.IdleMemoryCheck, &good.IdleMemoryCheck, oneOf("idle-memory-check", "auto", "on", "off"))
	command := accept(w, typed.HealthCheckCommand, &good.HealthCheckCommand, parseCommand)
	w.options = options{
		partition: slurmd.Partition{
			Config: typed.PartitionConfig, NewNodeReason: slurm.CleanReason(typed.DefaultNodeReason),
			HealthDrainLimit: accept(w, typed.HealthDrainLimit, &good.HealthDrainLimit, parseDrainLimit),
			None:             !typed.Partition, AdoptsLogins: accept(w, typed.SSHAccess, &good.SSHAccess, oneOf("ssh-access", "any", "jobs")) == "jobs",
		},
		startInService: accept(w, typed.DefaultNodeState, new(string), oneOf("default-node-state", "down", "idle")) == "idle",
		drainTimeout:   accept(w, typed.DrainTimeout, &good.DrainTimeout, hold.ParseTimeout),
		// A container sees its host's memory.
		checks:         health.Settings{Memory: memory == "on" || memory == "auto" && !machine.IsContainer(w.unit.Host()), Command: command},
		commandMissing: len(command) == 0 && tidy(typed.HealthCheckCommand) != "",
		metadata:       accept(w, typed.NodeMetadata, &good.NodeMetadata, parseMetadata),
		packageSource:  typed.PackageSource,
		nodeConfig:     typed.NodeConfig, gresConfig: typed.GresConfig,
		adminGroups: accept(w, typed.SSHAdminGroups, &good.SSHAdminGroups, logins.ParseGroups),
	}
}

// accept parses an option. A bad value is reported, and the last good one serves meanwhile.
func accept[T any](w *worker, typed string, good *string, parse func(string) (T, error)) T {
	inForce, err := settings.Recall(*good, parse).Offer(typed, parse)
	if *good = inForce.Text; err != nil {
		w.note(juju.Blocked("%v", err))
	}
	return inForce.Value
}

// checkPartition only reports. The controller judges the same text, and keeps the last good one.
func (w *worker) checkPartition(ctx context.Context) error {
	if w.options.partition.None {
		return nil
	}
	_, err := settings.Reader{Host: w.unit.Host()}.Partition(ctx, w.unit.App(), w.options.partition.Config)
	if err == nil || errors.Is(err, settings.ErrUnchecked) {
		return nil
	}
	return daemon.Published(juju.Blocked("%v", err))
}

func tidy(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

// oneOf reads one of some words, the first of which is the default.
func oneOf(option string, words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		word := cmp.Or(strings.ToLower(tidy(text)), words[0])
		if !slices.Contains(words, word) {
			return "", fmt.Errorf("%s: %.40q must be one of %s", option, text, strings.Join(words, ", "))
		}
		return word, nil
	}
}

func parseDrainLimit(text string) (string, error) {
	text = cmp.Or(tidy(text), defaultHealthDrainLimit)
	_, err := settings.ParseLimit("health-drain-limit", text)
	return text, err
}

func parseCommand(text string) ([]string, error) {
	if len(text) > mostCommandBytes {
		return nil, fmt.Errorf("health-check-command: the text is over the limit of %d KiB; put it in a script", mostCommandBytes>>10)
	}
	text = strings.ReplaceAll(tidy(text), "\r\n", "\n")
	text = strings.TrimSpace(quotedOrComment.ReplaceAllString(text, "${1}"))
	words, err := shellquote.Split(text)
	if err != nil {
		return nil, fmt.Errorf("health-check-command: %s", strings.ToLower(err.Error()))
	}
	bare := quotedOrComment.ReplaceAllString(text, "")
	if at := strings.IndexAny(bare, "|&;<>\n"); at >= 0 {
		return nil, fmt.Errorf("health-check-command: %q needs a shell, and none runs the command; write sh -c '...'", bare[at:at+1])
	}
	return words, nil
}

// quotedOrComment matches what a shell takes literally, in its first group, or else a comment.
var quotedOrComment = regexp.MustCompile(`(?s)('[^']*'|"(?:[^"\\]|\\.)*"|\\.)|(?:^|\s)#[^\n]*`)

// parseMetadata gives every name a prefix, so that sourcing the file can never set PATH or the like.
func parseMetadata(text string) (health.Metadata, error) {
	pairs, err := settings.Metadata(text)
	if err != nil {
		return nil, err
	}
	var variables health.Metadata
	keys := map[string]string{}
	for _, pair := range pairs {
		name := "MUSTER_META_" + strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(pair.Key))
		if other, taken := keys[name]; taken {
			return nil, fmt.Errorf("node-metadata: %w", pair.Errorf("and %s would both be %s; rename one", other, name))
		}
		keys[name] = pair.Key
		variables = append(variables, health.Variable{Name: name, Value: pair.Value})
	}
	return variables, nil
}
