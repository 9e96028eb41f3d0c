package slurmdbd

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// fakeDatabase is a database that is one text.
type fakeDatabase struct {
	content string
	// changed and accountChanges are the answers to the questions what has changed. asked is the last of the second kind.
	changed, accountChanges, asked string
	// down cuts each load short.
	down bool
	// diskFull fails each dump.
	diskFull bool
	// onDump, if set, is called during a dump.
	onDump func()
}

// client is MySQL's two clients on one machine.
func (s *site) client(t *testing.T, machine *machinetest.Machine) host.Runner {
	db := s.db
	return host.RunnerFunc(func(_ context.Context, cmd host.Command) (out host.Output, err error) {
		assert.NotContains(t, fmt.Sprint(cmd.Args, cmd.Env), "p#w d")
		assert.Contains(t, machine.ReadFile(optionsPath), `password="p#w d"`)
		assert.Equal(t, s.requested(), cmd.Args[len(cmd.Args)-1])
		switch query := string(cmd.Stdin); {
		case cmd.Name == "mysqldump" && db.diskFull:
			out = host.Output{Stderr: []byte("mysqldump: Got errno 28 on write\n"), ExitCode: 5}
		case cmd.Name == "mysqldump":
			if db.onDump != nil {
				db.onDump()
			}
			err = afero.WriteFile(machine.FS, strings.TrimPrefix(cmd.Args[3], "--result-file="), []byte(db.content), 0o600)
		case cmd.Input != nil && db.down:
			db.content = "half"
			out = host.Output{Stderr: []byte("Lost connection\n"), ExitCode: 1}
		case cmd.Input != nil:
			for _, other := range s.machines {
				assert.False(t, other.Running("slurmdbd"))
			}
			script, _ := io.ReadAll(cmd.Input)
			db.content = strings.TrimPrefix(string(script), "DROP TABLE `cluster_table`;\n")
		case query == "SHOW TABLES":
			out.Stdout = []byte("cluster_table\n")
		case strings.Contains(query, "FROM cluster_table"):
			out.Stdout = []byte("muster\n")
		case strings.Contains(query, "txn_table"):
			db.asked = query
			out.Stdout = []byte(db.accountChanges)
		default:
			out.Stdout = []byte(db.changed)
		}
		return out, err
	})
}

// backUp makes a backup, and then changes the database.
func (s *site) backUp() (name string) {
	name = s.RunAction("dbd/0", "create-backup", nil).Results["backup"]
	s.db.content = "second"
	s.Advance(time.Minute)
	return name
}

func (s *site) restore(unit string, params jujutest.Values) *jujutest.Action {
	action := s.RunAction(unit, "restore", params)
	s.Advance(time.Minute)
	return action
}

func TestRestoreSaysWhatItWouldLoseAndCanBeUndone(t *testing.T) {
	s := newSite(t)
	name := s.backUp()
	s.db.changed = "3\n41\n42\n"

	refused := s.restore("dbd/0", jujutest.Values{"backup": name})
	assert.Contains(t, refused.Message, "3 jobs since the backup")
	assert.Equal(t, "41 42", refused.Results["running-jobs-lost"])
	assert.Equal(t, "second", s.db.content)
	assert.Empty(t, s.controller.Data("dbd")["muster_restored"])

	undo := s.restore("dbd/0", jujutest.Values{"backup": name, "force": true}).Results["undo"]
	assert.Equal(t, "first", s.db.content)
	told := s.controller.Data("dbd")["muster_restored"]
	assert.NotEmpty(t, told)

	s.restore("dbd/0", jujutest.Values{"backup": undo, "force": true})
	assert.Equal(t, "second", s.db.content)
	assert.NotContains(t, []string{"", told}, s.controller.Data("dbd")["muster_restored"])
	assert.True(t, s.machine.Running("slurmdbd"))
	assert.Empty(t, s.machine.ReadFile(optionsPath))
}

func TestChangedAccountsNeedForce(t *testing.T) {
	s := newSite(t)
	name := s.backUp()
	s.db.accountChanges = "2\n"
	refused := s.restore("dbd/0", jujutest.Values{"backup": name})
	assert.Contains(t, refused.Message, "would lose 2 changes to accounts, users or limits since the backup")
	assert.Equal(t, "2", refused.Results["records-lost"])
	assert.Equal(t, "2", refused.Results["account-changes-lost"])
	assert.Equal(t, "second", s.db.content)
	assert.NotContains(t, s.db.asked, ">= 0 ")
}

func TestAllIsLostToTheBackupOfAnotherDatabase(t *testing.T) {
	s := newSite(t)
	name := s.backUp()
	s.SetConfig("dbd", jujutest.Values{"database-name": "other"})
	s.relateDatabaseAnew()
	s.restore("dbd/0", jujutest.Values{"backup": name, "dry-run": true})
	assert.Contains(t, s.db.asked, "timestamp >= 0 ")
}

func TestWhoseBackupItIs(t *testing.T) {
	assert.True(t, isBackupOf(backup.Manifest{Database: defaultName}, "ours", location{name: defaultName}))
	assert.False(t, isBackupOf(backup.Manifest{Database: defaultName}, "ours", location{name: "slurm_acct_0123456789ab"}))
	assert.False(t, isBackupOf(backup.Manifest{Database: defaultName, Server: "local"}, "ours", location{source: "db:3306", name: defaultName}))
	assert.False(t, isBackupOf(backup.Manifest{Controller: backup.Controller{Model: "theirs"}, Database: defaultName}, "ours", location{name: defaultName}))
}

func TestWhatComesDuringTheChecksStopsARestore(t *testing.T) {
	for want, meanwhile := range map[string]func(*site){
		"1 job since the backup":                      func(s *site) { s.db.changed = "1" },
		"dbd/1 would write to the database meanwhile": func(s *site) { s.AddUnit("dbd") },
	} {
		s := newSite(t)
		name := s.backUp()
		s.db.onDump = func() { meanwhile(s) }
		assert.Contains(t, s.restore("dbd/0", jujutest.Values{"backup": name}).Message, want)
		assert.Equal(t, "second", s.db.content)
		assert.Equal(t, ready, s.status())
	}
}

// newHalfRestoredSite has a restore that cannot finish while the database is down.
func newHalfRestoredSite(t *testing.T) (s *site, name string) {
	s = newSite(t)
	name = s.backUp()
	s.db.down = true
	s.restore("dbd/0", jujutest.Values{"backup": name})
	require.Equal(t, "half", s.db.content)
	return s, name
}

func TestNoSlurmdbdRunsUntilARestoreHasFinished(t *testing.T) {
	s, _ := newHalfRestoredSite(t)
	second := s.AddUnit("dbd")
	s.Advance(10 * time.Minute)
	assert.Contains(t, s.status(), "waiting: cannot finish the restore", "Juju 4 deletes a blocked unit without its hooks")
	assert.Contains(t, s.controller.Data("dbd/0")["muster-problem"], "cannot finish the restore")
	assert.Equal(t, "waiting: waiting for dbd/0 to finish the restore of the database", second.Status().String())
	assert.False(t, s.machine.Running("slurmdbd") || s.machines[second.Machine()].Running("slurmdbd"))
	assert.Empty(t, s.controller.Data("dbd")["muster_restored"])

	s.db.down = false
	s.Advance(10 * time.Minute)
	assert.Equal(t, "first", s.db.content)
	assert.Equal(t, ready, s.status())
	assert.Contains(t, second.Status().Message, "backup host")
}

func TestARemovedUnitFinishesItsRestore(t *testing.T) {
	s, _ := newHalfRestoredSite(t)
	second := s.AddUnit("dbd")
	s.RemoveUnit("dbd/0")
	s.Advance(time.Hour)
	assert.Contains(t, s.status(), "maintenance: waiting for the restore; to leave it half done:")
	assert.False(t, s.machines[second.Machine()].Running("slurmdbd"))

	s.db.down = false
	s.Advance(10 * time.Minute)
	assert.Equal(t, "first", s.db.content)
	assert.Len(t, s.Units("dbd"), 1)
	assert.Equal(t, ready, second.Status().String())
	assert.NotEmpty(t, s.controller.Data("dbd")["muster_restored"])
}

func TestHalfLoadedTablesAreNeverServed(t *testing.T) {
	for name, remove := range map[string]func(*site){
		"by force": func(s *site) { s.ForceRemoveUnit("dbd/0") },
		"released": func(s *site) {
			s.RemoveUnit("dbd/0")
			s.Advance(time.Minute)
			require.NoError(t, afero.WriteFile(s.machine.FS, abandonPath, nil, 0o644))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, archive := newHalfRestoredSite(t)
			remove(s)
			s.Advance(10 * time.Minute)
			second := s.AddUnit("dbd")
			s.Advance(10 * time.Minute)
			machine := s.machines[second.Machine()]
			assert.Contains(t, second.Status().String(), "blocked: dbd/0 went during its restore of the database")
			assert.False(t, machine.Running("slurmdbd"))
			assert.Contains(t, s.RunAction("dbd/1", "create-backup", nil).Message, "a restore has yet to finish")

			s.db.down = false
			require.NoError(t, afero.WriteFile(machine.FS, "/root/copy", []byte(s.machine.ReadFile(backup.Locate(archive))), 0o600))
			s.restore("dbd/1", jujutest.Values{"backup": "/root/copy"})
			assert.Equal(t, "first", s.db.content)
			assert.Equal(t, ready, second.Status().String())
		})
	}
}

func TestARestoreSurvivesAKillAtAnyStep(t *testing.T) {
	killed := true
	for step := 1; killed; step++ {
		s := newSite(t)
		s.RunAction("dbd/0", "restore", jujutest.Values{"backup": s.backUp()})
		operations := 0
		killed = false
		s.BeforeOperation(func(op jujutest.Operation) {
			if op.Name == "mysql" && s.db.content == "second" {
				assert.Contains(t, s.Relation("dbd:" + peerEndpoint).Data("dbd")["database"], `"work":"restore"`, "the other units must know first")
			}
			operations++
			if operations == step && s.status() != ready {
				killed = true
				s.Unit("dbd/0").Kill()
			}
		})
		s.Advance(10 * time.Minute)
		assert.Equal(t, "first", s.db.content, step)
		assert.Equal(t, ready, s.status(), step)
		assert.NotEmpty(t, s.controller.Data("dbd")["muster_restored"], step)
		assert.True(t, killed || step > 20, "too few steps were tried")
	}
}

func TestRestoreIsRefusedBesideASecondUnit(t *testing.T) {
	s := newSite(t)
	name := s.backUp()
	s.AddUnit("dbd")
	assert.Contains(t, s.RunAction("dbd/0", "restore", jujutest.Values{"backup": name}).Message, "would write to the database meanwhile")
}
