package slurmdbd

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

// record is what the units know of the database. It lies in the peer data, and so outlives any one unit.
//
// The unit that changes it raises Serial. Every unit copies the highest that it sees into its own databag, and the
// leader into the application's, so a unit need not lead in order to write.
type record struct {
	Serial int    `juju:"serial"`
	Name   string `juju:"name"`
	// Source is the value of the option database that is in force. LocalUnit is the unit whose machine has a local database.
	Source    source `juju:"source"`
	LocalUnit string `juju:"local-unit"`
	// Since is when a change of the options put the database in force, in Unix milliseconds, or zero.
	Since int64 `juju:"since"`
	// Provider is the related application that serves the database.
	Provider string `juju:"provider"`
	// Empty is set for a database that is known to have no records, until slurmdbd serves it.
	Empty bool `juju:"empty"`
	// SlurmVersion is the version of Slurm that wrote the tables, or "" if that is not known.
	SlurmVersion string `juju:"slurm-version"`
	// Work is what the unit Worker has begun on the database and not finished.
	Work   work   `juju:"work"`
	Worker string `juju:"worker"`
	// Restored is when the tables were last replaced, by a restore or by another database.
	Restored string `juju:"restored"`
}

// work is something during which the tables are not whole.
type work string

const (
	restoring  work = "restore"
	converting work = "conversion"
	// upgrading lasts for a whole `juju slurm upgrade`, which stops and starts the units that already run slurmdbd.
	upgrading work = "upgrade"
)

// shared is one pass's view of the record.
type shared struct {
	record
	state unitState
	unit  *juju.Unit
	// peers is nil on a new unit, and for good in an application that was deployed without the relation.
	peers *juju.Relation
}

// readShared returns the newest record that any unit has published. Beside an error, it returns the unit's own copy.
func readShared(ctx context.Context, unit *juju.Unit) (*shared, error) {
	s := &shared{unit: unit}
	if err := unit.State(ctx, &s.state); err != nil {
		return s, err
	}
	s.record = s.state.Database
	peers, err := unit.OptionalRelation(ctx, peerEndpoint)
	if peers == nil {
		return s, err
	}
	names, err := peers.Units(ctx)
	if err != nil {
		return s, err
	}
	var bags []juju.Bag
	for _, name := range names {
		// A unit that has just gone has no databag.
		bag, _ := peers.UnitData(ctx, name)
		bags = append(bags, bag)
	}
	app, err := peers.AppData(ctx)
	if err != nil {
		return s, juju.Waiting("cannot read the peer data: %v", err)
	}
	// The application's databag comes last, so that it wins a tie.
	for _, bag := range append(bags, app) {
		found, err := decodeRecord(bag)
		if err != nil {
			return s, juju.Blocked("cannot use the peer data: %v", err)
		}
		if found.Serial > 0 && found.Serial >= s.Serial {
			s.record = found
		}
	}
	s.peers = peers
	return s, nil
}

// set changes the record. Other units see it once Juju has committed this pass.
func (s *shared) set(ctx context.Context, next record) error {
	if next != s.record {
		next.Serial = s.Serial + 1
		s.record = next
	}
	return s.save(ctx)
}

// save publishes the record. Other units take that as an acknowledgement, so the caller must first stop slurmdbd if the record asks for that.
func (s *shared) save(ctx context.Context) error {
	s.state.Database = s.record
	err := s.unit.SetState(ctx, s.state)
	if err != nil || s.peers == nil {
		return err
	}
	bag := recordBag{Version: peerVersion, Database: s.record}
	leader, err := s.unit.IsLeader(ctx)
	if leader {
		err = s.peers.SetAppData(ctx, bag)
	}
	unitErr := s.peers.SetUnitData(ctx, bag)
	return errors.Join(err, unitErr)
}

// isDoing reports whether this unit has begun that work.
func (s *shared) isDoing(w work) bool { return s.Work == w && s.Worker == s.unit.Name() }

// isAnothers reports whether another unit has begun some work.
func (s *shared) isAnothers() bool { return s.Work != "" && s.Worker != s.unit.Name() }

func (r record) begun(w work, unit string) record {
	r.Work = w
	r.Worker = unit
	return r
}

func (r record) finished() record { return r.begun("", "") }

// timestamp returns a value for [record.Restored].
func (p pass) timestamp() string {
	return p.unit.Host().Clock.Now().UTC().Format(time.RFC3339Nano)
}
