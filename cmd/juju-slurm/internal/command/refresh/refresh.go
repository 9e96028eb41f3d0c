package refresh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/release"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// refresh keeps no progress of its own. Juju knows which archive each application has, and each unit knows which
// it has unpacked.
type refresh struct {
	engine.Session
	folder  *release.Folder
	targets []*refreshTarget
	units   map[string]*unitProgress
	// heldMachines are those on which a unit waits inside a hook.
	heldMachines map[string]bool
}

// refreshTarget is one application, with the charm that it has and the one that it gets.
type refreshTarget struct {
	cluster.Application
	has   cluster.DeployedCharm
	gets  release.Charm
	stage engine.Stage
}

// run takes every Muster application to the charms of a folder, or continues to.
func run(ctx context.Context, s engine.Session, folder *release.Folder) (engine.Result, error) {
	r := &refresh{Session: s, folder: folder, units: map[string]*unitProgress{}}
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.targets, func(t *refreshTarget) bool { return !t.hasCharm() }) {
		r.preview()
	} else {
		r.Preview.Say(fmt.Sprintf("Every application is already set to its charm from %s.", folder.Path))
		// All that is left is to wait for the units, which needs no confirmation.
		r.Confirm = nil
	}
	begun, err := r.Begin(ctx)
	if !begun {
		return r.outcome(), err
	}
	defer r.Progress.Clear()
	for _, target := range r.targets {
		if err := r.refreshApplication(ctx, target); err != nil {
			return r.unfinishedOutcome(), err
		}
	}
	r.Progress.Event("Every application has its charm from " + folder.Path)
	r.nameExcusedUnits()
	return r.outcome(), nil
}

// survey finds each application's charm in the folder, and refuses if any of them must not get it.
func (r *refresh) survey(ctx context.Context) error {
	applications, err := r.Cluster.MusterApplications(ctx)
	if err != nil {
		return err
	}
	r.heldMachines = heldMachines(applications)
	var problems []string
	for _, application := range applications {
		target := &refreshTarget{Application: application, stage: engine.Untouched}
		target.has, err = r.Cluster.Charm(ctx, application.Name)
		if err != nil {
			return err
		}
		target.gets, err = r.folder.Find(application.Charm, target.has.Base, target.has.Architecture)
		if err == nil {
			err = target.refusal()
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("cannot refresh %s: %v", application.Name, err))
			continue
		}
		if target.hasCharm() {
			target.stage = refreshing
		}
		r.targets = append(r.targets, target)
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return r.checkAdmin(ctx)
}

// checkAdmin comes before any change, since only an admin can ask a unit for its charm.
func (r *refresh) checkAdmin(ctx context.Context) error {
	for _, target := range r.targets {
		if len(target.Units) == 0 {
			continue
		}
		if err := r.Cluster.CheckAdminOn(ctx, target.Units[0].Name); err != nil {
			return fmt.Errorf("cannot refresh: %w", err)
		}
		break
	}
	return nil
}

func (t *refreshTarget) hasCharm() bool { return t.has.Digest == t.gets.Digest }

func (t *refreshTarget) refusal() error {
	if t.gets.Number < t.has.Number() {
		return fmt.Errorf("it runs release %d of Muster, and release %d cannot read what that has stored", t.has.Number(), t.gets.Number)
	}
	if !t.Stateful() || t.hasCharm() {
		return nil
	}
	// Such a unit would stay on the old charm, which refuses what its peers and the nodes then publish.
	for _, unit := range t.Units {
		switch {
		case unit.Dying:
			return fmt.Errorf("%s is being removed, and would keep the old charm; wait until it has gone", unit.Name)
		case unit.Lost:
			return fmt.Errorf("the agent of %s is lost; start its machine, or remove it", unit.Name)
		case unit.Trouble != "":
			return fmt.Errorf("%s is in error (%s), and would keep the old charm; see `juju help resolved`", unit.Name, unit.Trouble)
		}
	}
	return nil
}

func (r *refresh) preview() {
	rows := [][]string{{"Application", "Units", "Has", "Gets"}}
	for _, target := range r.targets {
		gets := fmt.Sprintf("release %d, %s", target.gets.Number, target.gets.Path)
		if target.hasCharm() {
			gets = "-"
		}
		rows = append(rows, []string{target.Name, fmt.Sprint(len(target.Units)), fmt.Sprint("release ", target.has.Number()), gets})
	}
	r.Preview.Print(view.Table(r.Preview, rows)...)
	r.Preview.Print("")
	if r.folder.Checksums != "" {
		r.Preview.Say(fmt.Sprintf("The charms match %s.", r.folder.Checksums))
	}
	r.Preview.Say(fmt.Sprintf("In model %s, the applications are refreshed in this order. Jobs and drains stay.", r.Cluster.Name()))
	r.nameExcusedUnits()
}

// refreshApplication waits for the units even if the application is already set to its charm, since an earlier
// run may have stopped before they had it.
func (r *refresh) refreshApplication(ctx context.Context, target *refreshTarget) error {
	if !target.hasCharm() {
		r.Progress.Event("Refreshing " + target.Name)
		target.stage = refreshing
		deployed, err := r.Cluster.SetCharm(ctx, target.Name, target.gets.Archive, target.gets.Digest)
		if err != nil {
			return err
		}
		target.has = deployed
	}
	if err := r.awaitUnits(ctx, target); err != nil {
		return err
	}
	target.stage = engine.Done
	return nil
}
