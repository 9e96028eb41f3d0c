package slurmdbd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmdbd/internal/mariadb"
	"github.com/muster-hpc/muster/lib/juju"
)

func (p pass) localServer() mariadb.Server { return mariadb.Server{Host: p.unit.Host()} }

// hostsDatabase reports whether the database in force is the local one of this unit.
func (p pass) hostsDatabase() bool {
	return p.shared.Source == fromLocal && p.shared.LocalUnit == p.unit.Name()
}

// isLost reports whether the database in force is a local one that has gone, with its unit or from the disk.
func (p pass) isLost(hosts hosts) bool {
	if !p.hostsDatabase() {
		return p.shared.Source == fromLocal && !slices.Contains(hosts.others, p.shared.LocalUnit)
	}
	if lost, _ := lostFile.Load(p.unit.Host()); lost == p.shared.Since {
		return true
	}
	names, err := p.localServer().Databases()
	return err == nil && !slices.Contains(names, p.shared.Name)
}

// createLocal makes a database on this machine. If the one in force has gone from the disk, it stays lost until the
// record changes, although the new one may have its name.
func (p pass) createLocal(ctx context.Context, target location, hosts hosts) (database, error) {
	if p.hostsDatabase() && p.isLost(hosts) {
		if err := lostFile.Save(p.unit.Host(), p.shared.Since); err != nil {
			return database{}, err
		}
	}
	if err := p.unit.SetStatus(ctx, juju.Maintenance("setting the local database up")); err != nil {
		return database{}, err
	}
	if err := mariadb.Install(ctx, p.unit.HostWithProxy()); err != nil {
		return database{}, fmt.Errorf("database: %w", err)
	}
	if err := p.localServer().Create(ctx, target.name); err != nil {
		return database{}, err
	}
	return p.connect(ctx, localStorage(target))
}

// followLocalServer runs MariaDB while it has the database in force, and otherwise stops it. It never creates a database:
// only a change does, so nothing empty takes the place of one that was lost.
func (p pass) followLocalServer(ctx context.Context, hosts hosts) error {
	if !p.hostsDatabase() || p.isLost(hosts) {
		return p.localServer().Retire(ctx)
	}
	if err := p.setExpendable(false, p.shared.Name); err != nil {
		return err
	}
	err := p.localServer().Ensure(ctx)
	if err == nil {
		return nil
	}
	// apt removes the server's program along with a site's own MariaDB, if that brought it.
	return cmp.Or(mariadb.Install(ctx, p.unit.HostWithProxy()), err)
}

// whyNotServed returns the status of a unit that cannot reach the local database, or the zero status.
func (p pass) whyNotServed(hosts hosts) juju.Status {
	switch host := p.shared.LocalUnit; {
	case p.isLost(hosts):
		return juju.Waiting("the local database of %s has gone; see the status of %s", host, hosts.primary.unit)
	case p.shared.Source != fromLocal, p.hostsDatabase():
		return juju.Status{}
	case hosts.primary.unit != host:
		return juju.Waiting("waiting for %s, which has the local database, to go", host)
	default:
		return juju.Active("standing by, and no backup host; only %s can reach its local database", host)
	}
}

// onlyCopies lists the local databases whose records may be nowhere else: the one in force, and those that a change has left behind.
func (p pass) onlyCopies() ([]string, error) {
	names, err := p.localServer().Databases()
	// A copy is not whole until it has been loaded.
	if len(names) == 0 || p.pendingRestore().Exists() {
		return names, err
	}
	expendable, _ := expendableFile.Load(p.unit.Host())
	return slices.DeleteFunc(names, func(name string) bool {
		isInForce := p.hostsDatabase() && name == p.shared.Name
		return !isInForce && slices.Contains(expendable, name)
	}), nil
}

// setExpendable records whether local databases may go with the machine.
func (p pass) setExpendable(expendable bool, names ...string) error {
	h := p.unit.Host()
	before, err := expendableFile.Load(h)
	if err != nil {
		return err
	}
	after := slices.DeleteFunc(slices.Clone(before), func(name string) bool { return slices.Contains(names, name) })
	if expendable {
		after = append(after, names...)
	}
	if slices.Equal(before, after) {
		return nil
	}
	return expendableFile.Save(h, after)
}
