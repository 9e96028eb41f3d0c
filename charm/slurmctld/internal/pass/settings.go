package pass

import (
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Settings is what the controller remembers of its options. It lies beside the job state, so that a
// restored controller starts with the settings that it had.
type Settings struct {
	// Good is what slurmctld last accepted.
	Good *conffile.Values `json:"good,omitempty"`
	// Pushed is the digest of the files that a reconfigure last sent to the nodes. A restart sends none.
	Pushed string `json:"pushed,omitempty"`
	// MayStall is the start time of a slurmctld that has been asked to reconfigure, on a release of Slurm
	// that launches no more jobs once it has refused to.
	MayStall time.Time `json:"may-stall,omitzero"`
	// Restarting is set while a restart is due, before which slurmctld may not answer at the address in its new files.
	Restarting bool `json:"restarting,omitempty"`
	// Reconfigured is the start time of the last slurmctld that the charm has seen come from a reconfigure, on a
	// release of Slurm on which only such a one saves when it is stopped.
	Reconfigured time.Time `json:"reconfigured,omitzero"`
	// Repaired is when slurmctld was last restarted because no command on its machine could authenticate.
	Repaired time.Time `json:"repaired,omitzero"`
	// Inputs is a digest of the options. The fields below it hold only until it changes.
	Inputs string `json:"inputs"`
	// Refused gives the message for each option, or each set of files, that slurmctld has refused.
	Refused map[Option]string `json:"refused,omitempty"`
	// OneAtATime is set once several changed options were refused together, to find the one at fault.
	OneAtATime bool `json:"careful,omitempty"`
	// RefusedInOutage is set if something was refused while the database was down, which may have been the cause.
	RefusedInOutage bool `json:"refused-in-outage,omitempty"`
}

// ForgetRefusals lets everything be tried again.
func (s *Settings) ForgetRefusals() {
	s.Refused = nil
	s.OneAtATime = false
	s.RefusedInOutage = false
}

// Option identifies something that is tried on slurmctld, and that slurmctld may refuse.
type Option string

// The options. That of a compute application is PartitionOption followed by the application's name.
const (
	SlurmConfOption  Option = "slurm-conf-parameters"
	SiteOption       Option = "site-files"
	BothOption       Option = "slurm-conf-parameters with site-files"
	CgroupOption     Option = "cgroup-parameters"
	AccountingOption Option = "slurmdbd"
	GPUOption        Option = "accounting of GPUs"
	PartitionOption  Option = "partition-config/"
)

// Label names the option for an operator.
func (o Option) Label() string {
	if application, found := strings.CutPrefix(string(o), string(PartitionOption)); found {
		return application + "'s partition-config"
	} else if o == AccountingOption {
		return "the slurmdbd relation"
	}
	return string(o)
}

// Checks holds what a load depends on: the installed Slurm's word on each option that differs from its last
// good value, the database, and the disk.
type Checks struct {
	// SlurmConf is the new slurm-conf-parameters beside the old site-files, Site is the reverse, and Both has both new.
	SlurmConf, Site, Both Check[SiteSettings]
	Cgroup                Check[slurmconf.Params]
	Partitions            map[string]Check[membership.PartitionSpec]
	Database              Database
	// ClusterID is the id in slurmctld's state, or "".
	ClusterID string
	// Room is the zero value if the state's folder could not be read.
	Room Room
}

// SiteSettings is the meaning of slurm-conf-parameters and of site-files, which name each other's parts.
type SiteSettings struct {
	settings.SlurmConf
	Files settings.SiteFiles
}
