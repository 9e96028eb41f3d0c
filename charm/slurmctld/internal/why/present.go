package why

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Params is the parameters of the why action.
type Params struct {
	Job string `juju:"job"`
}

// Result has the answer in words, and the same as JSON.
type Result struct {
	Text string `juju:"text"`
	JSON string `juju:"json"`
	// Primary is the unit to ask. A standby gives only this, beside its refusal.
	Primary string `juju:"primary"`
	// BadParameter is job if that is no job's id, or if the job has no record.
	BadParameter string `juju:"bad-parameter,omitempty"`
}

// Ref reads the job's id.
func (p Params) Ref() (slurm.JobRef, error) {
	job, err := slurm.ParseJobRef(p.Job)
	if err != nil {
		return job, NotFoundError{"job: " + err.Error()}
	}
	return job, nil
}

// Refuse returns the result that goes with an error.
func Refuse(err error) (Result, error) {
	if _, isNotFound := errors.AsType[NotFoundError](err); isNotFound {
		return Result{BadParameter: "job"}, err
	}
	return Result{}, err
}

// Show turns the answer into the action's result.
func Show(why report.Why) (Result, error) {
	encoded, err := json.Marshal(why)
	if err != nil {
		return Result{}, fmt.Errorf("cannot write the answer: %w", err)
	}
	return Result{Text: why.Text(), JSON: string(encoded)}, nil
}
