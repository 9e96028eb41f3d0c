package daemon

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Watch marks a status whose cause can end without a hook, so that [Conclude] sets a timer.
// Waiting and maintenance statuses, and errors that are no status, get a timer without it.
func Watch(status juju.Status) error { return watched{status} }

type watched struct{ juju.Status }

func (w watched) Unwrap() error { return w.Status }

// NeedsNoTimer marks a waiting status for which something else will wake the unit.
func NeedsNoTimer(status juju.Status) error { return timerless{status} }

type timerless struct{ juju.Status }

func (t timerless) Unwrap() error { return t.Status }

// Published marks a blocked status whose cause the controller already sees in the unit's databag.
func Published(status juju.Status) error { return published{status} }

type published struct{ juju.Status }

func (p published) Unwrap() error { return p.Status }

// FirstProblem returns the message of the first blocked status that is not [Published], or "".
func FirstProblem(statuses *juju.Statuses) string {
	for status, cause := range statuses.All() {
		if status.Kind == juju.StatusBlocked && !errors.As(cause, new(published)) {
			return status.Message
		}
	}
	return ""
}

// NeverBlocked is the status for a unit that may have jobs. Juju 4 throws a blocked unit out of a
// relation that is being removed, and then deletes the unit without running the hook that holds the machine.
func NeverBlocked(status juju.Status) juju.Status {
	if status.Kind == juju.StatusBlocked {
		status.Kind = juju.StatusWaiting
	}
	return status
}

// Conclude ends a pass with the gravest status, and with a timer if any status can end without a hook.
// A collected error blocks the unit and is retried, so nothing outside the charm fails the hook.
func Conclude(ctx context.Context, unit *juju.Unit, statuses *juju.Statuses) (juju.Result, error) {
	if err := ctx.Err(); err != nil {
		return juju.Result{}, err
	}
	var pending []string
	for status, cause := range statuses.All() {
		if needsTimer(status, cause) {
			pending = append(pending, status.Message)
		}
	}
	delay := retryDelay(unit, strings.Join(pending, "; "))
	return juju.Result{Status: statuses.Gravest(), RequeueAfter: delay}, nil
}

func needsTimer(status juju.Status, cause error) bool {
	switch {
	case errors.As(cause, new(watched)):
		return true
	case errors.As(cause, new(timerless)):
		return false
	case cause != nil && !errors.As(cause, new(juju.Status)):
		// The cause is a failure, and another try may succeed.
		return true
	}
	return status.Kind == juju.StatusWaiting || status.Kind == juju.StatusMaintenance
}

// wait records what a unit is waiting for, and since when.
type wait struct {
	For   string    `json:"for"`
	Since time.Time `json:"since"`
}

// retryDelay returns the time until the next pass. It grows while the unit waits for the same thing,
// since a thousand units may be waiting for it too.
func retryDelay(unit *juju.Unit, pending string) time.Duration {
	h := unit.Host()
	file := stored.File[wait]{Path: paths.BootDir + "/wait-" + strings.Replace(unit.Name(), "/", "-", 1) + ".json", Version: 1}
	if pending == "" {
		_, _ = h.RemoveFile(file.Path)
		return 0
	}
	current, _ := file.Load(h)
	if current.For != pending {
		current = wait{For: pending, Since: h.Clock.Now().UTC()}
		// If this fails, the delay only stays at 5 seconds.
		_ = file.Save(h, current)
	}
	switch age := h.Clock.Now().Sub(current.Since); {
	case age < time.Minute:
		return 5 * time.Second
	case age < 10*time.Minute:
		return 20 * time.Second
	}
	return 2 * time.Minute
}

// Leaving is the status of a unit that is being removed.
func Leaving() juju.Status { return juju.Maintenance("leaving the cluster") }

// NotRunning is the status of a daemon that systemd keeps trying to start.
func NotRunning(ctx context.Context, daemon systemd.Service) juju.Status {
	if complaint := daemon.Complaint(ctx); complaint != "" {
		return juju.Waiting("%s is not up yet; it last said %q", daemon.Name, complaint)
	}
	return juju.Waiting("%s is starting", daemon.Name)
}

// Unrelated is the status of a unit that lacks a relation. other names the application to relate to.
func Unrelated(unit *juju.Unit, endpoint, other string) juju.Status {
	return juju.Blocked("needs a relation: run `juju integrate %s:%s %s`", unit.App(), endpoint, other)
}
