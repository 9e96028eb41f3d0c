package observe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"strconv"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// smallCluster is the most nodes for which goal-state is cheap enough to risk reading it twice.
const smallCluster = 64

// modelBeforeSlurm is one that was read before Slurm. isStale reports a node for whose sake it must be read again.
type modelBeforeSlurm struct {
	pass.Model
	isStale func(slurm.Node) bool
}

// modelBeforeSlurm returns the last pass's model, unless minutes may have gone by on an installation or a
// silent Slurm. A small cluster's is otherwise read now, while Slurm is waited for.
func (o *Observer) modelBeforeSlurm(ctx context.Context, w *pass.World) *modelBeforeSlurm {
	if last := o.last; last != nil && last.Slurm.Known && last.Packages.UpToDate && last.Model.Err == nil {
		staying := last.Model.StayingNodes()
		return &modelBeforeSlurm{last.Model, func(node slurm.Node) bool {
			cause, _ := membership.CauseOf(node.Reason)
			return cause == membership.CauseLeaving && staying[node.Name]
		}}
	}
	_, _ = o.unit.Status(ctx) // The library needs it at the end of the hook.
	if len(w.Disk.Conf.Layout.Nodes) > smallCluster {
		return nil
	}
	return &modelBeforeSlurm{o.model(ctx, w), func(node slurm.Node) bool { return node.OutOfService() }}
}

// model reads goal-state afresh, and every related application.
func (o *Observer) model(ctx context.Context, w *pass.World) (m pass.Model) {
	if m.Goal, m.GoalErr = o.unit.RefreshGoalState(ctx); m.GoalErr == nil {
		m.Dying, m.GoalErr = o.unit.Dying(ctx)
	}
	var loginErr, accountingErr, restErr error
	m.Compute, m.Err = o.relations(ctx, pass.ComputeEndpoint)
	m.Login, loginErr = o.relations(ctx, pass.LoginEndpoint)
	m.Accounting, accountingErr = o.relations(ctx, pass.AccountingEndpoint)
	m.REST, restErr = o.relations(ctx, pass.RESTEndpoint)
	if m.ClientsErr = cmp.Or(loginErr, accountingErr, restErr); w.SeesCluster() && w.Needs() == pass.NeedsSlurm {
		o.defineNodes(ctx, m.Compute, w.Disk.Conf.Layout)
	}
	return m
}

func (o *Observer) relations(ctx context.Context, endpoint string) ([]pass.Relation, error) {
	relations, err := o.unit.Relations(ctx, endpoint)
	found := make([]pass.Relation, len(relations))
	for i, relation := range relations {
		view, err := relation.Membership(ctx)
		if err != nil {
			return nil, err
		}
		r := &found[i]
		*r = pass.Relation{Endpoint: endpoint, App: relation.App, ID: relation.ID, Dying: view.Dying, Unsure: view.Err}
		r.Err, r.Units = readApplication(ctx, relation, r), make([]pass.RelatedUnit, 0, len(view.Members))
		for _, member := range view.Members {
			if member.State == juju.MemberLeaving {
				continue
			}
			r.Units = append(r.Units, pass.RelatedUnit{Name: member.Unit, Joined: member.Joined})
			if unit := &r.Units[len(r.Units)-1]; unit.Joined {
				unit.Err = readUnit(ctx, relation, unit)
			}
		}
	}
	return found, err
}

var hostOrAddress = regexp.MustCompile(`^[\w:][\w.:-]*$`)

func readApplication(ctx context.Context, relation *juju.Relation, into *pass.Relation) error {
	if relation.Endpoint == pass.LoginEndpoint || relation.Endpoint == pass.RESTEndpoint {
		return nil
	}
	bag, err := relation.AppData(ctx)
	if err != nil {
		return err
	}
	if relation.Endpoint == pass.ComputeEndpoint {
		return decode(bag, slurmd.Version, &into.Partition)
	}
	if size := bag.Size(); size > maxBagSize {
		return tooLarge(size)
	}
	var daemon slurmdbd.Daemon
	err = bag.Decode(&daemon)
	for _, host := range [][2]string{{"hostname", daemon.Hostname}, {"backup_hostname", daemon.BackupHostname}} {
		if key, name := host[0], host[1]; err != nil || len(name) > 253 || name != "" && !hostOrAddress.MatchString(name) {
			return pass.Malformed(fmt.Sprintf("published %.80q, which is not a host name or an address", bag[key]))
		}
	}
	into.Slurmdbd = daemon
	return nil
}

func readUnit(ctx context.Context, relation *juju.Relation, into *pass.RelatedUnit) error {
	bag, err := relation.UnitData(ctx, into.Name)
	if err != nil {
		return err
	}
	if relation.Endpoint == pass.ComputeEndpoint {
		return decode(bag, slurmd.Version, &into.Node)
	}
	// A bad value elsewhere in the databag leaves these readable.
	var client shared.Client
	if bag.Size() > maxBagSize {
		bag = shortValues(bag)
	}
	_ = bag.Decode(&client)
	into.Node = slurmd.Node{Keys: client.Keys, Problem: client.Problem, Hostname: client.Hostname, Address: client.Address}
	return nil
}

// maxBagSize is far above any real node or partition-config, and maxShortValue above any name.
const (
	maxBagSize    = 1 << 20
	maxShortValue = 1 << 10
)

func tooLarge(size int) error {
	return pass.Malformed(fmt.Sprintf("has %d KiB, over the limit of %d", size>>10, maxBagSize>>10))
}

// shortValues returns the part of a databag that is cheap to decode, whatever the size of the rest.
func shortValues(bag juju.Bag) juju.Bag {
	short := maps.Clone(bag)
	maps.DeleteFunc(short, func(_, value string) bool { return len(value) > maxShortValue })
	return short
}

// decode reads a versioned databag. Even beside an error, it fills the fields that it can.
func decode[T any](bag juju.Bag, supported int, into *T) error {
	if size := bag.Size(); size > maxBagSize {
		// Even then the unit's short values, such as its node's name, are needed.
		_ = shortValues(bag).Decode(into)
		return tooLarge(size)
	}
	err := bag.Decode(into)
	switch version, _ := strconv.Atoi(bag["version"]); {
	case version > supported:
		return pass.Malformed(fmt.Sprintf("has version %d, from a newer release; refresh this charm", version))
	case err != nil:
		return pass.Malformed("is malformed: " + err.Error())
	}
	return nil
}
