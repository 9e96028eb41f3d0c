package scaling

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/report"
)

// SetParams is the parameters of the set-scaling action.
type SetParams struct {
	Application string `juju:"application"`
	Max         int    `juju:"max"`
	Holder      string `juju:"holder"`
	Release     bool   `juju:"release"`
	Memory      string `juju:"memory"`
}

// SetResult is what that action returns.
type SetResult struct {
	Holder string `juju:"holder"`
	// Primary is the unit to ask. A standby gives only this, beside its refusal.
	Primary string `juju:"primary"`
}

const (
	maxHolder = 64
	maxMemory = 1 << 20
)

// Set changes an application's maximum, and gives the lease to the caller if it is free. It returns who then holds the lease.
func Set(params SetParams, record Record, relations []model.Relation, now time.Time) (holder string, _ step.Plan) {
	name := strings.ToLower(strings.TrimSpace(params.Application))
	isRelated := slices.ContainsFunc(relations, func(r model.Relation) bool { return r.App == name })
	switch {
	case params.Max < 0 || params.Max > report.MaxScale:
		return "", step.Refuse(fmt.Errorf("max: must be from 0 to %d", report.MaxScale))
	case len(params.Holder) > maxHolder || len(params.Memory) > maxMemory:
		return "", step.Refuse(errors.New("holder may have 64 bytes, and memory 1 MiB"))
	case !isRelated && params.Max > 0:
		return "", step.Refuse(fmt.Errorf("application: %.64q is not related as a compute application", name))
	}
	scaled, err := renewLease(record[name], params, now)
	if err != nil {
		return "", step.Refuse(err)
	}
	scaled.Max = params.Max
	next := Record{}
	maps.Copy(next, record)
	next[name] = scaled
	if params.Max == 0 {
		delete(next, name)
	}
	return scaled.Holder, step.Of(Save{Why: "an autoscaler has asked for it", Record: next})
}

func renewLease(scaled Scaled, params SetParams, now time.Time) (Scaled, error) {
	left := scaled.Until.Sub(now)
	// An end that is further off than a lease lasts comes from a clock that has been set back.
	isFree := left <= 0 || left > report.Lease
	isHolder := scaled.Holder == params.Holder
	if params.Holder == "" || !isHolder && !isFree {
		return scaled, nil
	}
	// An autoscaler that has lost the lease meanwhile has only stale memory to give.
	if isHolder && params.Memory != "" {
		scaled.Memory = report.ScalingMemory{}
		if err := json.Unmarshal([]byte(params.Memory), &scaled.Memory); err != nil {
			return scaled, fmt.Errorf("memory: %w", err)
		}
	}
	if params.Release {
		scaled.Holder = ""
		scaled.Until = time.Time{}
		return scaled, nil
	}
	scaled.Holder = params.Holder
	scaled.Until = now.Add(report.Lease).UTC()
	return scaled, nil
}
