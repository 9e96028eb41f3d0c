package juju

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// ownDataAge is how long a change that was made by hand, through `juju exec`, can go unnoticed.
const ownDataAge = 10 * time.Minute

// ownData holds Juju's answers about this unit, for [Result.RememberOwnData]. Only the unit's own writes
// change them without a hook. What a pass meant to write is never kept, since its commit may fail.
type ownData struct {
	Version int       `json:"version"`
	Since   time.Time `json:"since"`
	// Leader is what the unit was. Some of the data is its own only while it leads.
	Leader  bool                       `json:"leader"`
	Answers map[string]json.RawMessage `json:"answers"`

	// reused is set if the answers come from an earlier pass, needsSaving once one has been added, and invalidated
	// once this run has written to Juju.
	reused, needsSaving, invalidated bool
}

const ownDataVersion = 1

func (u *Unit) ownDataPath() string {
	return "/run/juju-own-data-" + strings.Replace(u.Name(), "/", "-", 1) + ".json"
}

// loadOwnData keeps the answers only for a run that brings no news. Any other hook deletes them first.
// An action reads afresh, and leaves them unless it writes.
func (u *Unit) loadOwnData(ctx context.Context) {
	u.own = ownData{Version: ownDataVersion, Since: u.Host().Clock.Now().UTC(), Answers: map[string]json.RawMessage{}}
	data, err := u.Host().ReadFile(u.ownDataPath())
	if err != nil || u.trigger.action != "" {
		return
	}
	var stored ownData
	if u.trigger.isRoutine() && json.Unmarshal(data, &stored) == nil && stored.Version == ownDataVersion && stored.Answers != nil &&
		u.own.Since.Sub(stored.Since).Abs() < ownDataAge {
		if leader, err := u.IsLeader(ctx); err == nil && leader == stored.Leader {
			u.own = stored
			u.own.reused = true
			return
		}
	}
	u.warn(ctx, u.removeOwnData())
}

func (u *Unit) removeOwnData() error {
	_, err := u.Host().RemoveFile(u.ownDataPath())
	return err
}

func writesOwnData(tool string) bool {
	return slices.Contains([]string{
		"state-set", "state-delete", "status-set", "relation-set", "secret-add", "secret-set", "secret-grant", "secret-revoke", "secret-remove",
	}, tool)
}

// invalidateOwnData comes before each hook tool that writes, so that a kill cannot leave stale answers behind.
func (u *Unit) invalidateOwnData() error {
	if u.own.invalidated {
		return nil
	}
	u.own = ownData{invalidated: true}
	return u.removeOwnData()
}

func (u *Unit) saveOwnData(ctx context.Context, wanted bool) error {
	if !wanted {
		return u.removeOwnData()
	}
	if !u.own.needsSaving || !u.trigger.isRoutine() {
		return nil
	}
	var err error
	if u.own.Leader, err = u.IsLeader(ctx); err != nil {
		return err
	}
	data, err := json.Marshal(u.own)
	if err == nil {
		_, err = u.Host().WriteFile(host.File{Path: u.ownDataPath(), Data: data, Mode: 0o600})
	}
	return err
}

type queryFunc func(ctx context.Context, into any, tool string, args ...string) error

// queryIfLeader is for the application's data, which is the unit's own only if it is known to lead.
func (u *Unit) queryIfLeader() queryFunc {
	if u.leader != nil && *u.leader {
		return u.queryOwn
	}
	return u.query
}

// queryOwn is [Unit.query] for an answer that [ownData] may hold.
func (u *Unit) queryOwn(ctx context.Context, into any, tool string, args ...string) error {
	key := tool + " " + strings.Join(args, " ")
	answer, known := u.own.Answers[key]
	if !known {
		if err := u.query(ctx, &answer, tool, args...); err != nil {
			return err
		}
		if !u.own.invalidated {
			u.own.Answers[key], u.own.needsSaving = answer, true
		}
	}
	return decodeAnswer(answer, into, tool)
}
