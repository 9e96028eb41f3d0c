package joining

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestHowFarANodeHasCome(t *testing.T) {
	wanted := Node{Name: "n1", Parameters: "CPUs=2", Wanted: true}
	inService := slurm.Node{State: slurm.NodeIdle, Partitions: []string{"p"}}
	drained := func(reason string) slurm.Node { return slurm.Node{Flags: slurm.FlagDrain, Reason: reason} }
	invalid := slurm.Node{Flags: slurm.FlagDrain | slurm.FlagInvalidRegistration, Reason: "muster: new"}
	for name, c := range map[string]struct {
		node     Node
		seen     slurm.Node
		err      error
		status   string
		onItsWay bool
	}{
		"in service":          {wanted, inService, nil, "", false},
		"not added yet":       {wanted, slurm.Node{}, slurm.ErrNoSuchNode, "waiting: waiting for the controller to add node n1", true},
		"no answer":           {wanted, slurm.Node{}, assert.AnError, "waiting: waiting for slurmctld: " + assert.AnError.Error(), true},
		"drained as new":      {wanted, drained("muster: new"), nil, "waiting: waiting for the controller to put node n1 into service", true},
		"not meant to serve":  {Node{}, drained("muster: new"), nil, "", false},
		"an operator's drain": {wanted, drained("bad fan"), nil, "active: node n1 is out of service: bad fan", false},
		"other hardware":      {Node{CPUs: 4}, inService, nil, "waiting: the new hardware settings apply once the node's jobs have ended", false},
		"refused": {
			wanted, invalid, nil,
			"blocked: Slurm refuses the node (the machine lacks some of CPUs=2); correct it with set-node-config", false,
		},
		"in no partition of the site's": {
			Node{Name: "n1", Wanted: true, SiteOnly: true}, slurm.Node{State: slurm.NodeIdle}, nil,
			"waiting: node n1 is in no partition; add it to one in the controller's slurm-conf-parameters", true,
		},
	} {
		got := progressInSlurm(c.node, c.seen, c.err)
		assert.Equal(t, c.status, got.status.String(), name)
		assert.Equal(t, c.onItsWay, got.onItsWay, name)
	}
}

func TestWhenTheWatcherWakesTheUnit(t *testing.T) {
	waiting := onItsWay(juju.Waiting("soon"))
	for name, c := range map[string]struct {
		watch watch
		want  bool
	}{
		"no news":                 {watch{progress: waiting, waited: time.Hour}, false},
		"the node is in service":  {watch{}, true},
		"slurmd has just stopped": {watch{progress: waiting, slurmdStopped: true, waited: time.Second}, false},
		"slurmd stays stopped":    {watch{progress: waiting, slurmdStopped: true, waited: restartPause}, true},
		"the status lags a bit":   {watch{progress: waiting, statusLag: time.Minute}, false},
		"the status is stale":     {watch{progress: waiting, statusLag: staleStatus}, true},
	} {
		assert.Equal(t, c.want, c.watch.wakesUnit(), name)
	}
}
