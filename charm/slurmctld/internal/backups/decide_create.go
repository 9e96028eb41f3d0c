package backups

import (
	"cmp"
	"errors"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// CreateParams is the parameters of the create-backup action.
type CreateParams struct {
	// Stop keeps slurmctld stopped afterwards.
	Stop bool `juju:"stop"`
}

// Create decides that action.
func Create(f ActionFacts, params CreateParams) step.Plan {
	if err := cmp.Or(whyNotCreate(f, params), f.SaveLedger.Err); err != nil {
		return step.Refuse(err)
	}
	plan := f.SaveLedger
	if !params.Stop {
		plan.Do(&Archive{Why: step.Requested, Manifest: f.manifest()})
		return plan
	}
	manifest, err := LastManifest(f)
	switch {
	case err != nil:
		return step.Refuse(err)
	case f.mustCloseQueue():
		plan.Add(f.closeQueue())
	default:
		plan.Do(&Archive{Why: step.Requested, Manifest: manifest}, f.stayStopped())
	}
	return plan
}

func whyNotCreate(f ActionFacts, params CreateParams) error {
	switch {
	case f.Disk.Err != nil:
		return f.Disk.Err
	// slurmctld saves as it stops, and on storage that is full it would lose what it has.
	case f.Storage.Problem != "":
		return errors.New(f.Storage.Problem)
	case f.IsUnsettled():
		return errRestoring
	case !f.Disk.Saved.HasJobs && !f.Slurm.Known:
		return errors.New("there is no state to back up yet; see the unit's status")
	case params.Stop && len(f.Disk.Conf.Files.Entries()) > 1:
		return errors.New("stop: a standby would take over, and the cluster would carry on; remove it first")
	}
	return nil
}
