package conffile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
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
	// Address is in the compute nodes' Juju network space. LoginAddress is in that of the login nodes, if any are
	// related.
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

// Entries returns the values of SlurmctldHost. It expects them on consecutive lines, as [Source.Render] writes them.
func (f Files) Entries() (entries []string) {
	_, rest, found := strings.Cut(f[SlurmConf], "\n"+hostKey+"=")
	for found {
		entry, next, _ := strings.Cut(rest, "\n")
		entries = append(entries, entry)
		rest, found = strings.CutPrefix(next, hostKey+"=")
	}
	return entries
}

// Index returns a controller's index among those in slurm.conf, or -1.
func (f Files) Index(host Host) int { return slices.Index(f.Entries(), host.Entry()) }

// WithHosts returns the files with hosts as the controllers in slurm.conf.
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

// takeoverTimeout returns the SlurmctldTimeout to use, given the operator's value or "". The default is half of
// Slurm's own: a standby pings only three times in each timeout, so a takeover takes longer than the timeout. The
// minimum gives the guard of a controller that is cut off the time to pause slurmctld.
func takeoverTimeout(value string) time.Duration {
	const usual = 60
	const least = 30
	seconds, err := strconv.Atoi(value)
	if err != nil {
		seconds = usual
	}
	return time.Duration(max(seconds, least)) * time.Second
}

var validEntry = regexp.MustCompile(`^\w[\w-]{0,62}\([0-9a-f.:]+\)$`)

// HasValidEntry reports whether a host that another unit has described is safe to put in slurm.conf.
func (h Host) HasValidEntry() bool { return validEntry.MatchString(h.Entry()) }
