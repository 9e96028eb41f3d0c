package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

func TestRestoreThatWasCutShortNeverReplacesTheStateOfASuccessor(t *testing.T) {
	began := pass.Control{Unit: "slurmctld/0", Term: 1}
	for control, want := range map[pass.Control]pass.Step{
		began:                          pass.FinishRestore{},
		{Unit: "slurmctld/1", Term: 2}: pass.AbandonRestore{},
		{Unit: "slurmctld/0", Term: 3}: pass.AbandonRestore{},
	} {
		w := &pass.World{Unit: pass.Unit{Name: began.Unit}}
		w.Failover = pass.Failover{Restoring: true, Place: pass.Place{Directory: "/srv/state"}, Shared: pass.Shared{Control: control}}
		w.Backups.Aftermath.Control = began
		var d pass.Decision
		followRestore(w, &d)
		assert.IsType(t, want, d.Steps[0], "%v", control)
	}
}
