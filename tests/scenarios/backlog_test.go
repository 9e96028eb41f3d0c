package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRestoreSendsTheUnsentRecordsOfBothStates(t *testing.T) {
	for name, later := range map[string][]string{"the present state has none": nil, "it has its own": {"later"}} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 1))
			accounting := cluster.DeployAccounting()
			cluster.Until("accounting works", accounting.Works)
			accounting.DatabaseDown = true
			accounting.Record("earlier")
			archive := backUp(cluster, nil)

			// The controller loses its memory and its file, so only the backup has the record.
			accounting.Send()
			machine := cluster.Machine(controller)
			require.NoError(t, machine.Juju.FS().Remove(machine.StateDir()+"/dbd.messages"))
			machine.System.Crash("slurmctld")
			cluster.Advance(time.Minute)
			accounting.Send()
			for _, record := range later {
				accounting.Record(record)
			}

			forceRestore(cluster, controller, archive)
			accounting.DatabaseDown = false
			cluster.Advance(5 * time.Minute)
			accounting.Send()
			for _, record := range append(later, "earlier") {
				assert.True(t, accounting.Sent[record], record)
			}
		})
	}
}
