package conffile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	hostKey    = "SlurmctldHost"
	timeoutKey = "SlurmctldTimeout"
)

// Host is a controller's machine.
type Host struct {
	Unit         string `json:"unit"`
	Hostname     string `json:"hostname"`
	SlurmVersion string `json:"slurm-version"`
	// Address is in the space of the compute nodes. LoginAddress is in that of the login nodes, if any are related.
	Address      string `json:"address"`
	LoginAddress string `json:"login-address,omitempty"`
}

// Entry returns the host's value of SlurmctldHost.
func (h Host) Entry() string { return h.Hostname + "(" + h.Address + ")" }

// Hosts lists the controllers in the order of slurm.conf.
func (c Controller) Hosts() []Host { return append([]Host{c.Host}, c.Standbys...) }

// StateDir returns the StateSaveLocation, given the shared one or "".
func StateDir(shared string) string { return cmp.Or(shared, paths.StateSaveLocation) }

// StateDir returns the StateSaveLocation in slurm.conf.
func (f Files) StateDir() string { return f.Line("StateSaveLocation") }

// Entries returns the values of SlurmctldHost, whose lines follow each other.
func (f Files) Entries() (entries []string) {
	_, rest, found := strings.Cut(f[SlurmConf], "\n"+hostKey+"=")
	for found {
		entry, next, _ := strings.Cut(rest, "\n")
		entries = append(entries, entry)
		rest, found = strings.CutPrefix(next, hostKey+"=")
	}
	return entries
}

// Index returns a controller's place in slurm.conf, or -1.
func (f Files) Index(host Host) int { return slices.Index(f.Entries(), host.Entry()) }

// WithHosts returns the files with other controllers in them.
func (f Files) WithHosts(hosts []Host) Files {
	entries := make([]string, len(hosts))
	for i, host := range hosts {
		entries[i] = host.Entry()
	}
	const line = "\n" + hostKey + "="
	f[SlurmConf] = strings.Replace(f[SlurmConf], line+strings.Join(f.Entries(), line), line+strings.Join(entries, line), 1)
	return f
}

// Timeout returns how long a standby waits before it takes over.
func (f Files) Timeout() time.Duration { return takeoverTimeout(f.Line(timeoutKey)) }

// takeoverTimeout is by default half of Slurm's own, since a standby looks only three times in each
// period. The least leaves a controller that is cut off the time to stop itself.
func takeoverTimeout(value string) time.Duration {
	const usual = 60
	const least = 30
	seconds, err := strconv.Atoi(value)
	if err != nil {
		seconds = usual
	}
	return time.Duration(max(seconds, least)) * time.Second
}

var partitionState = regexp.MustCompile(`(?m)^PartitionName=\S+(?: Nodes=\S+)? State=\w+`)

// WithStates returns the files with each partition in the state that Slurm has for it. slurmctld does not save that.
func (f Files) WithStates(partitions []slurm.Partition) Files {
	f[SlurmConf] = partitionState.ReplaceAllStringFunc(f[SlurmConf], func(line string) string {
		for _, partition := range partitions {
			if strings.HasPrefix(line, "PartitionName="+partition.Name+" ") {
				return line[:strings.LastIndexByte(line, '=')+1] + string(partition.State)
			}
		}
		return line
	})
	return f
}

var validEntry = regexp.MustCompile(`^\w[\w-]{0,62}\([0-9a-f.:]+\)$`)

// HasValidEntry reports whether a host that another unit has described is safe to put in slurm.conf.
func (h Host) HasValidEntry() bool { return validEntry.MatchString(h.Entry()) }
