package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// Real Slurm deletes each reservation for an account that is missing when it loads a slurm.conf that enforces.
func TestEmptyDatabaseIsNotEnforcedBeforeItHasTheAccounts(t *testing.T) {
	t.Parallel()
	m := managed{Cluster: newCluster(t, withNodes("compute", 1), withParameters(shortTimers)), t: t}
	m.accounting = m.DeployLocalAccounting()
	m.Until("accounting works", m.accounting.Works)
	m.setAccounts(twoAccounts)
	reserve(m.Cluster, "course", "Nodes=compute-0", "Accounts=physics")

	unenforced := 0
	m.Fault = func(request clustertest.Request) slurmtest.Fault {
		if request.Has("reconfigure") && !m.has(slurmdb.AccountID("physics")) {
			assert.NotContains(t, slurmConf(m.Cluster), "AccountingStorageEnforce")
			unenforced++
		}
		// A real database cannot be read for the cluster until a reconfigure has registered it.
		if request.Has("show qos") && unenforced == 0 {
			return slurmtest.Unreachable
		}
		return slurmtest.NoFault
	}
	m.Model.SetConfig(clustertest.AccountingApp, values{"database-name": "other"})
	m.Run(clustertest.AccountingApp+"/0", "change-database", values{"records": "leave"})
	m.Advance(3 * time.Minute)
	assert.NotZero(t, unenforced)
	assert.True(t, m.has(bobInPhysics))
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)
}

func TestSitesOwnEnforcementOnADatabaseWithoutUsersIsNotGreen(t *testing.T) {
	t.Parallel()
	m := newManaged(t, "")
	setParameters(m.Cluster, shortTimers+"\nAccountingStorageEnforce=associations")
	m.Advance(time.Minute)
	assert.False(t, m.maySubmit("--uid=alice"))
	assert.Contains(t, m.ControllerStatus(), "blocked: only root can submit a job")

	m.sacctmgr("add account name=physics cluster=muster parent=root")
	m.sacctmgr("add user name=alice account=physics cluster=muster")
	m.Advance(2 * time.Minute)
	assert.True(t, m.maySubmit("--uid=alice"))
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
	assertAtRest(t, m.Cluster)
}
