// Package present puts a pass or an action into words: the unit's status, the plan, and an action's
// results. It decides nothing and does no I/O.
package present

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// maxStatus keeps `juju status` readable; the plan action has the rest.
	maxStatus = 400
	// soon is when to look again while something has failed or is under way.
	soon = 10 * time.Second
)

// Result ends a hook, with the status and the time of the next pass. Every failure becomes a status, so
// that no outside cause fails a hook.
func Result(w *pass.World, d *pass.Decision, outcome pass.Outcome) juju.Result {
	failures := slices.Concat(w.Earlier.Problems, outcome.Problems)
	if err := cmp.Or(outcome.Err, d.Err); err != nil {
		failures = append(failures, err)
	}
	result := juju.Result{Status: status(w, d, failures), Coalesce: true, RememberOwnData: true}
	result.Stalled = errors.Is(w.Slurm.Err, slurm.ErrUnreachable) || pass.IsNoAnswer(outcome.Err) || w.Earlier.Started
	switch {
	case len(failures) > 0 || d.Waiting || outcome.SlurmChanged:
		result.RequeueAfter = soon
	case d.Cluster != nil:
		result.RequeueAfter = d.Cluster.LookAgain
	case d.Watches:
		result.RequeueAfter = time.Minute
	}
	return result
}

var gravity = map[juju.StatusKind]int{juju.StatusWaiting: 1, juju.StatusBlocked: 2}

// status leads with the gravest problem, and then says where the cluster stands.
func status(w *pass.World, d *pass.Decision, failures []error) juju.Status {
	var problems []juju.Status
	for _, err := range failures {
		problem, isStatus := errors.AsType[juju.Status](err)
		if !isStatus {
			problem = juju.Blocked("%v", err)
		}
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	problems = append(problems, d.Problems...)
	cluster := cmp.Or(d.Cluster, &pass.Cluster{})
	for _, aside := range cluster.SetAside {
		problems = append(problems, juju.Blocked("%s is set aside: %s; %s", aside.Subject, aside.Problem, aside.Remedy))
	}
	var parts []string
	kind := juju.StatusActive
	if len(problems) > 0 {
		gravest := slices.MaxFunc(problems, func(a, b juju.Status) int { return cmp.Compare(gravity[a.Kind], gravity[b.Kind]) })
		if kind, parts = gravest.Kind, []string{shortened(gravest.Message)}; len(problems) > 1 {
			parts[0] += fmt.Sprintf(" (and %d more; run plan)", len(problems)-1)
		}
	}
	if kind == juju.StatusActive && cluster.NeedsOperator {
		kind = juju.StatusBlocked
	}
	if d.Cluster != nil && w.Slurm.Known {
		parts = append(parts, summary(cluster.Result)...)
		for _, backup := range cluster.Backups {
			if backup.Problem == "" {
				parts = append(parts, "backup "+backup.Unit+" is ready")
			}
		}
	}
	for len(parts) > 1 && len(strings.Join(parts, "; ")) > maxStatus {
		parts = parts[:len(parts)-1]
	}
	return juju.Status{Kind: kind, Message: strings.Join(parts, "; ")}
}

func shortened(message string) string {
	if len(message) <= maxStatus {
		return message
	}
	return strings.ToValidUTF8(message[:maxStatus], "") + "... (run plan for the rest)"
}

// Hold is the status of a unit that waits inside its hook, with the failure of its last steps, if any.
func Hold(d *pass.Decision, failure error) string {
	if failure == nil {
		return d.Hold
	}
	return d.Hold + "; " + shortened(failure.Error())
}
