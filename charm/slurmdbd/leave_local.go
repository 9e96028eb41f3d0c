package slurmdbd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/words"
)

// dropPath is the file with which an operator lets the local database go with the machine.
const dropPath = paths.BootDir + "/drop-database"

// lastBackup is what a unit that is being removed has saved of one local database.
type lastBackup struct {
	losses
	name, path string
}

// awaitDrop keeps the machine while it has the only copy of any records, until an operator gives them up. It stops
// slurmdbd and makes a last backup, since no action reaches a unit that waits. Only the end of ctx makes it fail.
func (p pass) awaitDrop(ctx context.Context) error {
	h := p.unit.Host()
	if names, err := p.onlyCopies(); p.shared.state.Dropped || err == nil && len(names) == 0 {
		return ctx.Err()
	}
	// Only a file that is made during this wait counts.
	_, _ = h.RemoveFile(dropPath)
	p.version, _ = packages.Slurmdbd.Version(ctx, h)
	hold.Show(ctx, p.unit, "making a last backup of the local database")
	start := h.Clock.Now()
	saved := map[string]lastBackup{}
	for !machine.Exists(h, dropPath) {
		kept, err := p.backUpOnlyCopies(ctx, saved)
		if err == nil && len(kept) == 0 {
			break
		}
		hold.Show(ctx, p.unit, describeOnlyCopies(kept, err, p.unit.MachineID()))
		if err := (hold.Record{}).Pause(ctx, h.Clock, start); err != nil {
			return err
		}
	}
	p.noteDropped(ctx, saved)
	return ctx.Err()
}

// backUpOnlyCopies adds to saved each database that it lacks, and returns those that have records.
func (p pass) backUpOnlyCopies(ctx context.Context, saved map[string]lastBackup) (kept []lastBackup, err error) {
	if p.pendingRestore().Exists() || p.hostsDatabase() && p.shared.Work != "" {
		return nil, errors.New("the tables may not be whole")
	}
	names, err := p.onlyCopies()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, isSaved := saved[name]; !isSaved {
			made, err := p.backUpLast(ctx, name)
			if err != nil {
				return nil, err
			}
			saved[name] = made
		}
		if saved[name].Records > 0 {
			kept = append(kept, saved[name])
		}
	}
	return kept, nil
}

// backUpLast makes no backup of a database without records. slurmctld keeps whatever comes once slurmdbd has stopped.
func (p pass) backUpLast(ctx context.Context, name string) (lastBackup, error) {
	made := lastBackup{name: name}
	if err := p.daemon.Stop(ctx); err != nil {
		return made, err
	}
	if err := p.localServer().Start(ctx); err != nil {
		return made, err
	}
	db, err := p.connect(ctx, localStorage(location{source: fromLocal, unit: p.unit.Name(), name: name}))
	if err != nil {
		return made, err
	}
	made.losses, err = db.contents(ctx)
	if err != nil || made.Records == 0 {
		return made, err
	}
	archive, err := p.archive(ctx, db)
	made.path = archive.Path
	return made, err
}

// noteDropped spares the removal's later hooks the wait, and tells the next unit if nothing was lost.
// Each of its writes only saves a wait or a question, so a failure is logged.
func (p pass) noteDropped(ctx context.Context, saved map[string]lastBackup) {
	names, _ := p.onlyCopies()
	expendableErr := p.setExpendable(true, names...)
	next := p.shared.record
	if inForce, isKnown := saved[next.Name]; isKnown && inForce.Records == 0 && p.hostsDatabase() {
		next.Empty = true
	}
	p.shared.state.Dropped = true
	if err := errors.Join(expendableErr, p.shared.set(ctx, next)); err != nil {
		p.unit.Log().WarnContext(ctx, "cannot record that the local database may go", "cause", err)
	}
}

// describeOnlyCopies words the wait. What goes and the command lie within the part that juju status shows.
func describeOnlyCopies(kept []lastBackup, cause error, machineID string) string {
	drop := fmt.Sprintf("to drop: `juju exec --machine %s -- sudo touch %s`", machineID, dropPath)
	if cause != nil {
		return fmt.Sprintf("has the only copy of the database; %s; there is no last backup, only what is in %s: %v", drop, backup.Dir, cause)
	}
	records := 0
	var backups []string
	for _, made := range kept {
		records += made.Records
		backups = append(backups, fmt.Sprintf("`(umask 077; juju ssh --pty=false %s sudo cat %s >%s.tar.gz)` (%s)", machineID, made.path, made.name, made.list()))
	}
	return fmt.Sprintf("has the only copy of %s; %s; first fetch its last backup: %s", words.Count(records, "record"), drop, strings.Join(backups, " and "))
}
