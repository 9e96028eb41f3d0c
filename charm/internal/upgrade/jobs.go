package upgrade

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/slurm"
)

// jobsFile gives, by job id, the version of Slurm that started each job which has run through an upgrade.
// A slurmstepd stays on its release until it ends, whatever packages are installed.
var jobsFile = stored.File[map[string]string]{Path: paths.BootDir + "/upgraded-jobs.json", Version: 1}

// jobVersions returns the version of each job that has a slurmstepd here. A job with no record gets unrecorded.
func (u *upgrader) jobVersions(unrecorded string) (map[string]string, error) {
	recorded, err := jobsFile.Load(u.host)
	versions := map[string]string{}
	for _, process := range machine.Processes(u.host) {
		job, _ := process.Step()
		switch {
		case job == "":
		case recorded[job] != "":
			versions[job] = recorded[job]
		default:
			versions[job] = unrecorded
		}
	}
	return versions, err
}

// recordJobs notes that the jobs which have no version yet have this one.
func (u *upgrader) recordJobs(version string) error {
	versions, err := u.jobVersions(version)
	if err != nil {
		return err
	}
	return jobsFile.Save(u.host, versions)
}

// checkJobs refuses a release whose daemons could not talk to a running job's slurmstepd.
func (u *upgrader) checkJobs() error {
	versions, err := u.jobVersions(u.answer.Installed)
	if err != nil {
		return err
	}
	for _, job := range slices.Sorted(maps.Keys(versions)) {
		version, err := slurm.ParseVersion(versions[job])
		if err == nil && version.CompareRelease(u.release) < 0 && !u.release.Serves(version) {
			return fmt.Errorf("job %s still runs on Slurm %s, which %s cannot talk to; wait until it has ended", job, version.Release(), u.release.Release())
		}
	}
	return nil
}
